//! The time between attempts: the backoff, the upstream's queue, and the storing of a record.

use std::{
    future::poll_fn,
    mem,
    pin::Pin,
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use super::{Run, Shared, run::Phase};
use crate::{
    Interrupted, Outcome,
    clock::{Clock, Timer},
    limit::Limit,
    review::Stored,
    scope,
    upstream::{Refusal, Ticket},
};

/// What a run must wait for before it goes on or returns.
pub(super) enum Wait {
    Over,
    /// A backoff that has not begun.
    For(Duration),
    Sleeping(Pin<Box<Timer>>),
    Stored(Stored),
}

impl Run {
    /// Waits until the next attempt is due, or until the record of a run that has ended is stored.
    pub fn poll_pause(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            match &mut self.wait {
                Wait::Over => return Poll::Ready(()),
                &mut Wait::For(wait) if wait.is_zero() || scope::skips_waits() => {
                    self.skip(wait);
                    // Other tasks get a turn, however many retries there are.
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
                &mut Wait::For(wait) => {
                    self.wait = Wait::Sleeping(Box::pin(self.settings.clock.sleep(wait)));
                    continue;
                }
                Wait::Sleeping(timer) => ready!(timer.as_mut().poll(cx)),
                Wait::Stored(stored) => ready!(stored.poll(cx)),
            }
            self.wait = Wait::Over;
        }
    }

    /// Pauses, and then begins the next attempt unless the run has ended or is now too late.
    pub fn poll_resume(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        ready!(self.poll_pause(cx));
        if !self.has_ended() {
            let now = self.settings.clock.now();
            // Without an error in hand or a way to make one, an attempt is all that is left.
            let can_stop = self.choice.kept().is_some() || self.settings.deadline.is_some();
            if can_stop && self.time_left(now).is_none() {
                self.stop_waiting(Outcome::OutOfTime, Interrupted::Deadline);
                return self.poll_pause(cx);
            }
            self.begin_attempt(now);
        }
        Poll::Ready(())
    }

    /// Like [`poll_resume`](Self::poll_resume), for a call with a `cancel` token or an upstream.
    pub async fn admit(&mut self, shared: Shared<'_>) -> Ticket {
        self.upstream = shared.upstream_address();
        let mut ticket = Ticket::default();
        if !self.has_ended() {
            let clock = self.settings.clock;
            match Limit::new(self.turn(shared), clock, None, shared.cancel).await {
                Ok(Ok(granted)) if !shared.cancel.is_cancelled() => ticket = granted,
                Ok(Err(refusal)) if !shared.cancel.is_cancelled() => self.refused(&refusal),
                _ => self.stop_waiting(Outcome::Cancelled, Interrupted::Cancelled),
            }
        }
        poll_fn(|cx| self.poll_resume(cx)).await;
        ticket
    }

    async fn turn(&mut self, shared: Shared<'_>) -> Result<Ticket, Refusal> {
        poll_fn(|cx| self.poll_pause(cx)).await;
        let Some(upstream) = shared.upstream else { return Ok(Ticket::default()) };
        if let Some(ticket) = upstream.try_enter() {
            return Ok(ticket);
        }
        let caller = self.caller(self.settings.clock.now());
        let limit = caller.time_left.map(|left| (left, Interrupted::Deadline));
        Limit::new(upstream.enter(caller), caller.clock, limit, Default::default())
            .await
            .unwrap_or(Err(Refusal::OutOfTime))
    }

    fn refused(&mut self, refusal: &Refusal) {
        match refusal {
            Refusal::Throttled => self.stop_waiting(Outcome::Exhausted, Interrupted::Throttled),
            Refusal::HintTooLong => self.stop_waiting(Outcome::HintTooLong, Interrupted::Throttled),
            Refusal::OutOfTime => self.stop_waiting(Outcome::OutOfTime, Interrupted::Deadline),
            Refusal::CircuitOpen => {
                self.stop_waiting(Outcome::CircuitOpen, Interrupted::CircuitOpen)
            }
        }
    }

    fn stop_waiting(&mut self, outcome: Outcome, interrupted: Interrupted) {
        self.close_wait(self.settings.clock.now());
        self.stop(outcome, Some(interrupted));
    }

    /// Counts a wait as if it had been made.
    fn skip(&mut self, wait: Duration) {
        self.skipped = self.skipped.saturating_add(wait);
        self.wait = Wait::Over;
        if let Phase::Waiting { skipped, .. } = &mut self.phase {
            *skipped = !wait.is_zero();
        }
    }

    fn begin_attempt(&mut self, now: Instant) {
        if matches!(self.phase, Phase::Waiting { .. }) {
            self.close_wait(now);
            self.spent.attempts += 1;
            self.phase = Phase::Attempting(Some(now));
        }
    }

    /// Puts the wait that is now over in the record.
    pub(super) fn close_wait(&mut self, now: Instant) {
        if let Phase::Waiting { since, planned, skipped } = self.phase {
            let waited = if skipped { planned } else { now.saturating_duration_since(since) };
            self.journal.waited(waited);
            #[cfg(feature = "metrics")]
            super::telemetry::waited(&self.name, waited);
        }
    }

    /// For a hand-written loop that did its own waiting: begins the attempt that it went on to make.
    pub fn assume_waited(&mut self) {
        if let Phase::Waiting { since, planned, .. } = self.phase {
            let now = self.settings.clock.now();
            self.wait = Wait::Over;
            self.begin_attempt(since.checked_add(planned).map_or(now, |due| due.min(now)));
        }
    }

    pub fn begin_attempt_now(&mut self) {
        self.begin_attempt(self.settings.clock.now());
    }

    pub const fn set_clock(&mut self, clock: Clock) {
        self.settings.clock = clock;
    }

    pub const fn is_storing(&self) -> bool {
        matches!(self.wait, Wait::Stored(_))
    }

    /// Waits briefly for the record to be stored, where awaiting it is impossible.
    pub fn block_until_stored(&mut self) {
        if let Wait::Stored(stored) = mem::replace(&mut self.wait, Wait::Over) {
            stored.block_briefly();
        }
    }
}
