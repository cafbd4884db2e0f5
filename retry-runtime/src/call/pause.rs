//! The time between attempts: the backoff, and the upstream's line.

use std::{ptr, time::Instant};

use super::{
    live::Live,
    state::{CallState, Describe, Stage},
};
use crate::{
    model::Interrupted,
    rules::{Refusal, objection_to_start},
    time::{Limit, Timer, after, skips_waits},
    upstream::Upstream,
};

impl<D: Describe> CallState<D> {
    /// Begins the attempt whose wait is over, or ends the call.
    pub(super) fn start_or_stop(&mut self, live: Live<'_>, refusal: Option<Refusal>) {
        let now = self.now();
        // Without an error in hand or a way to make one, an attempt is all that is left.
        let can_stop =
            self.progress(now).choice.best().is_some() || self.settings().deadline.is_some();
        let is_late = can_stop && self.time_left(now).is_none();
        match objection_to_start(live.is_cancelled(), refusal, is_late) {
            None => self.begin_attempt(now),
            Some((outcome, interrupted)) => {
                self.close_wait(now);
                self.give_up(outcome, interrupted, None, false);
            }
        }
    }

    /// The call's own part of the wait, counted from `start` or else from the failure.
    pub fn back_off(&mut self, start: Option<Instant>) -> Timer {
        let clock = self.settings().clock;
        let Some(progress) = &mut *self.progress else { return Timer::Now { must_yield: false } };
        match progress.wait.own {
            Some(own) if !own.is_zero() && !skips_waits() => {
                let start = start.or(progress.since).unwrap_or_else(|| clock.now());
                clock.sleep_until(after(start, own))
            }
            own => {
                let skipped = progress.wait.own.take().unwrap_or_default();
                progress.skipped = progress.skipped.saturating_add(skipped);
                progress.wait.is_skipped |= !skipped.is_zero();
                // Other tasks get a turn, however many retries there are.
                Timer::Now { must_yield: own.is_some() }
            }
        }
    }

    /// The whole wait of a call with a `cancel` token or an upstream.
    pub(super) async fn take_turn(&mut self, live: Live<'_>) -> Option<Refusal> {
        let clock = self.settings().clock;
        Limit::new(self.queue(live), clock, None, live.cancel).await.ok()?
    }

    async fn queue(&mut self, live: Live<'_>) -> Option<Refusal> {
        self.back_off(None).await;
        let now = self.now();
        let (upstream, _) = self.use_upstream(live, now)?;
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
        live: Live<'a>,
        now: Instant,
    ) -> Option<(&'a Upstream, usize)> {
        let address = ptr::from_ref(live.upstream?).addr();
        self.progress(now).upstream.get_or_insert_default().address = address;
        live.upstream.zip(Some(address))
    }

    /// For a hand-written loop: begins the attempt that it has gone on to make. If it did its own
    /// waiting, that is taken to have been as planned.
    pub fn resume(&mut self) {
        let (Stage::Waiting, Some(progress)) = (self.stage, &*self.progress) else { return };
        let now = self.now();
        self.begin_attempt(after(progress.since.unwrap_or(now), progress.wait.planned).min(now));
    }

    pub fn begin_attempt(&mut self, now: Instant) {
        self.close_wait(now);
        let progress = self.progress(now);
        progress.spent.attempts += 1;
        progress.since = Some(now);
        self.stage = Stage::Attempting;
    }

    /// Puts the wait that is now over in the record.
    pub(super) fn close_wait(&mut self, now: Instant) {
        let progress = self.progress(now);
        let passed = now.saturating_duration_since(progress.since.unwrap_or(now));
        let waited = if progress.wait.is_skipped { progress.wait.planned } else { passed };
        progress.journal.waited(waited);
        #[cfg(feature = "metrics")]
        crate::record::metrics::waited(&self.described.name(), waited);
    }
}
