//! The time between attempts: the backoff, and the upstream's line.

use std::{
    future::poll_fn,
    mem, ptr,
    task::Poll,
    time::{Duration, Instant},
};

use super::{
    live::Shared,
    state::{CallState, Describe, Stage, Wait},
};
use crate::{
    model::Interrupted,
    rules::{Refusal, objection_to_start},
    time::{Limit, after, skips_waits},
    upstream::Upstream,
};

impl<D: Describe> CallState<D> {
    /// Waits, and then begins the next attempt. If the call has ended, waits for its records instead.
    pub(super) async fn pause(&mut self, shared: Shared<'_>) {
        if self.stage == Stage::Waiting {
            // Boxed, as most waiting calls need room only for a timer.
            let refusal = if shared.cancel.is_some() || shared.upstream.is_some() {
                let clock = self.settings().clock;
                let turn = Limit::new(self.take_turn(shared), clock, None, shared.cancel);
                Box::pin(turn).await.ok().flatten()
            } else {
                self.back_off().await;
                None
            };
            self.start_or_stop(shared, refusal);
        }
        if self.has_unstored() {
            Box::pin(self.wait_until_stored()).await;
        }
    }

    fn start_or_stop(&mut self, shared: Shared<'_>, refusal: Option<Refusal>) {
        let now = self.now();
        // Without an error in hand or a way to make one, an attempt is all that is left.
        let can_stop =
            self.progress(now).choice.best().is_some() || self.settings().deadline.is_some();
        let is_late = can_stop && self.time_left(now).is_none();
        match objection_to_start(shared.is_cancelled(), refusal, is_late) {
            None => self.begin_attempt(now),
            Some((outcome, interrupted)) => {
                self.close_wait(now);
                self.give_up(outcome, interrupted, None, false);
            }
        }
    }

    /// The call's own part of the wait. It can be dropped and resumed.
    pub fn back_off(&mut self) -> impl Future<Output = ()> + use<D> {
        let clock = self.settings().clock;
        let mut must_yield = false;
        let due = self.progress.as_mut().and_then(|progress| {
            if let Wait::Planned { own, planned } = progress.wait {
                must_yield = own.is_zero() || skips_waits();
                progress.wait = if must_yield && !own.is_zero() {
                    progress.skipped = progress.skipped.saturating_add(own);
                    Wait::Skipped(planned)
                } else {
                    Wait::Until(after(clock.now(), own))
                };
            }
            if let Wait::Until(due) = progress.wait {
                Some(due).filter(|_| !must_yield)
            } else {
                None
            }
        });
        async move {
            match due {
                Some(due) => clock.sleep_until(due).await,
                // Other tasks get a turn, however many retries there are.
                None => {
                    poll_fn(|cx| {
                        if !mem::take(&mut must_yield) {
                            return Poll::Ready(());
                        }
                        cx.waker().wake_by_ref();
                        Poll::Pending
                    })
                    .await;
                }
            }
        }
    }

    async fn take_turn(&mut self, shared: Shared<'_>) -> Option<Refusal> {
        self.back_off().await;
        let now = self.now();
        let (upstream, _) = self.use_upstream(shared, now)?;
        let caller = self.caller(now);
        let limit = caller.time_left.zip(Some(Interrupted::Deadline));
        let turn = match upstream.try_enter() {
            Some(ticket) => Ok(ticket),
            None => (Limit::new(upstream.enter(caller), caller.clock, limit, None).await)
                .unwrap_or(Err(Refusal::OutOfTime)),
        };
        turn.map(|ticket| self.progress(now).upstream.get_or_insert_default().ticket = ticket).err()
    }

    /// The call's upstream and its address, which the call keeps for the attempts around it.
    pub(super) fn use_upstream<'a>(
        &mut self,
        shared: Shared<'a>,
        now: Instant,
    ) -> Option<(&'a Upstream, usize)> {
        let address = ptr::from_ref(shared.upstream?).addr();
        self.progress(now).upstream.get_or_insert_default().address = address;
        shared.upstream.zip(Some(address))
    }

    /// For a hand-written loop: begins the attempt that it has gone on to make. If it did its own
    /// waiting, that is taken to have been as planned.
    pub fn resume(&mut self) {
        let (Stage::Waiting, Some(progress)) = (self.stage, &self.progress) else { return };
        let now = self.now();
        self.begin_attempt(match (progress.wait, progress.since) {
            (Wait::Planned { planned, .. }, Some(since)) => after(since, planned).min(now),
            _ => now,
        });
    }

    fn begin_attempt(&mut self, now: Instant) {
        self.close_wait(now);
        let progress = self.progress(now);
        progress.spent.attempts += 1;
        progress.since = Some(now);
        self.stage = Stage::Attempting;
    }

    /// Puts the wait that is now over in the record.
    pub(super) fn close_wait(&mut self, now: Instant) {
        let progress = self.progress(now);
        let waited = match (progress.wait, progress.since) {
            (Wait::Skipped(planned), _) => planned,
            (_, since) => {
                since.map_or(Duration::ZERO, |since| now.saturating_duration_since(since))
            }
        };
        progress.journal.waited(waited);
        #[cfg(feature = "metrics")]
        crate::record::telemetry::waited(&self.described.name(), waited);
    }
}
