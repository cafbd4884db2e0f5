//! The time between attempts: the backoff, and the upstream's line.

use std::sync::Arc;

use super::{
    ending::Inner,
    live::Live,
    state::{CallState, Describe, Stage},
};
use crate::{
    context::{self, Log},
    rules::{Refusal, objection_to_start},
    time::{Clock, Instant, Limit, Timer, after, skips_waits},
};

impl<D: Describe> CallState<D> {
    /// Tells the attempts around the call that it waits. Gives the seat that it may have to step aside in.
    pub(super) fn begin_wait(&self, live: Live<'_>) -> Option<Arc<Log>> {
        if !context::is_inside() {
            return None;
        }
        if self.progress.is_some() || live.upstream.is_some() {
            context::each_log(|log| log.now.has_waited = true);
        }
        // A thread that waits cannot go on to another call.
        self.replaceable_seat().filter(|_| self.settings().clock == Clock::Async)
    }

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
                self.give_up(outcome, interrupted, None, Inner::default(), live);
            }
        }
    }

    /// The backoff, counted from `start` or else from the failure.
    pub fn back_off(&mut self, start: Option<Instant>) -> Timer {
        let clock = self.settings().clock;
        let Some(progress) = &mut *self.progress else { return Timer::Now { must_yield: false } };
        if progress.wait.is_zero() || skips_waits() {
            if !progress.is_skipped && !progress.wait.is_zero() {
                progress.skipped = progress.skipped.saturating_add(progress.wait);
                progress.is_skipped = true;
            }
            // Other tasks get a turn, however many retries there are.
            return Timer::Now { must_yield: progress.spent.attempts > 0 };
        }
        clock.sleep_until(after(
            start.or(progress.since).unwrap_or_else(|| clock.now()),
            progress.wait,
        ))
    }

    /// The whole wait of a call with a `cancel` token or an upstream.
    pub(super) async fn take_turn(&mut self, live: Live<'_>) -> Option<Refusal> {
        let clock = self.settings().clock;
        let turn = async {
            self.back_off(None).await;
            self.queue(live).await
        };
        Limit::new(turn, clock, None, live.cancel).await.ok()?
    }

    /// For a hand-written loop: begins the attempt that it has gone on to make. If it did its own
    /// waiting, that is taken to have been as planned.
    pub fn resume(&mut self) {
        let (Stage::Waiting, Some(progress)) = (self.stage, &*self.progress) else { return };
        let now = self.now();
        self.begin_attempt(after(progress.since.unwrap_or(now), progress.wait).min(now));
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
        let waited = if progress.is_skipped { progress.wait } else { passed };
        progress.journal.waited(waited);
        #[cfg(any(feature = "metrics", feature = "metrics024"))]
        crate::record::metrics::waited(&self.described.name(), waited);
    }
}
