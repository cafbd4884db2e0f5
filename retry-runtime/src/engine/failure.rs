//! Takes one failure through the decision, and acts on the answer.

use std::{
    fmt::Display,
    time::{Duration, Instant},
};

use super::{
    Decision, Run, Shared, Slot,
    decision::{Facts, decide},
    pause::Wait,
    run::Phase,
    telemetry,
};
use crate::{
    Class, Interrupted, Outcome, Retrying, Verdict,
    attempt::Past,
    clock::after,
    nesting::{self, Event, Inside, Kind},
    upstream::Permit,
};

/// A failed attempt.
pub(crate) struct Failed<'a> {
    pub error: &'a dyn Display,
    pub verdict: &'a Verdict,
    /// Set if the library ended the attempt, rather than the body.
    pub interrupted: Option<Interrupted>,
    pub inside: Inside,
    pub inner_give_ups: &'a [Kind],
    pub key_changed: bool,
    /// Whether the call is able to hold this error while it waits.
    pub can_keep: bool,
}

impl Run {
    /// Decides on a failure. Also says where the call should keep the error, if anywhere.
    pub fn failed(&mut self, failed: &Failed<'_>, shared: Shared<'_>) -> (Decision, Option<Slot>) {
        let verdict = failed.verdict;
        let now = self.settings.clock.now();
        let took = match self.phase {
            Phase::Ended(outcome, _) => return (Decision::Stop(outcome), None),
            Phase::Attempting(since) => since.map(|since| now.saturating_duration_since(since)),
            Phase::Waiting { .. } => None,
        };
        self.journal.add(self.spent.attempts, verdict, failed.error, took);
        self.phase = Phase::waiting(now, Duration::ZERO);

        self.half_done = failed.inside.would_repeat_effect(self.settings.effect);
        let may_have_applied = verdict.may_have_applied() || failed.inside.left_something();
        if may_have_applied {
            Event::note_effect(self.settings.effect, self.key.is_some() && !failed.key_changed);
        }
        let preferred = self.choice.prefers(
            &self.settings,
            verdict,
            self.spent.attempts == 1,
            may_have_applied,
        );

        if preferred {
            self.journal.pin_last();
        }

        let (decision, paced) = self.decide(failed, shared, now);
        let slot = if preferred {
            Some(Slot::Preferred)
        } else {
            self.keep_latest(failed, shared, decision)
        };
        match decision {
            Decision::Retry(wait) => self.prepare_retry(verdict, wait, paced, now),
            Decision::Stop(outcome) => {
                self.note_give_up(outcome, verdict);
                // A token that ends a call which could have gone on makes the error `Cancelled`.
                let by_token = outcome == Outcome::Cancelled && verdict.class() != Class::Cancelled;
                self.stop(outcome, by_token.then_some(Interrupted::Cancelled));
            }
        }
        (decision, slot)
    }

    /// What `on_retry` is told.
    pub fn retrying<'a>(&self, verdict: &'a Verdict, wait: Duration) -> Retrying<'a> {
        // Paced retries spend no count, so they come on top of it.
        let paced = self.spent.attempts - self.spent.transient - self.spent.repairs;
        Retrying {
            attempt: self.spent.attempts,
            limit: self.settings.attempt_limit(paced),
            verdict,
            wait,
        }
    }

    fn decide(
        &mut self,
        failed: &Failed<'_>,
        shared: Shared<'_>,
        now: Instant,
    ) -> (Decision, bool) {
        let verdict = failed.verdict;
        // An attempt that can differ may go to another service.
        let give_ups = if self.settings.retry_nested { &[] } else { failed.inner_give_ups };
        let owed = give_ups.iter().filter_map(Kind::not_before).max();
        let owed = owed.map_or(Duration::ZERO, |until| until.saturating_duration_since(now));
        let hint = verdict.retry_after().unwrap_or_default().max(owed);
        self.not_before = after(now, hint);
        self.upstream = shared.upstream_address();
        let is_foreign =
            |own| failed.inner_give_ups.iter().any(|kind| kind.blames_other_than(own, verdict));
        let upstream = shared.upstream.filter(|_| !self.upstream.is_some_and(is_foreign));
        let mut facts = Facts {
            has_key: self.key.is_some() && !failed.key_changed,
            inside: failed.inside,
            inner_gave_up: give_ups.iter().any(|kind| kind.describes(verdict)),
            hint,
            cancelled: shared.cancel.is_cancelled(),
            hit_deadline: failed.interrupted == Some(Interrupted::Deadline),
            paced: upstream.is_some() && verdict.is_throttled() && owed.is_zero(),
            time_left: self.time_left(now),
        };
        let draw = rand::random();
        let mut decision = decide(&self.settings, self.spent, verdict, facts, draw);
        if let Some(upstream) = upstream {
            self.standing = upstream.failed(shared.ticket, verdict, self.caller(now));
            if matches!(decision, Decision::Retry(_)) && verdict.class() == Class::Transient {
                decision = match upstream.permit_retry(verdict, self.caller(now)) {
                    Permit::Refused(outcome) => Decision::Stop(outcome),
                    Permit::Paced => decision,
                    Permit::Backoff => {
                        facts.paced = false;
                        decide(&self.settings, self.spent, verdict, facts, draw)
                    }
                };
            }
        }
        (decision, facts.paced)
    }

    fn keep_latest(
        &mut self,
        failed: &Failed<'_>,
        shared: Shared<'_>,
        decision: Decision,
    ) -> Option<Slot> {
        // Under a deadline, "out of time" says less than an earlier real failure.
        let says_enough = failed.interrupted.is_none() || self.settings.deadline.is_none();
        let keep = match decision {
            // An error can hold a connection, so it outlives its attempt only if the call may end in the wait.
            Decision::Retry(_) => {
                says_enough
                    && failed.can_keep
                    && (self.settings.limits_total_time() || shared.upstream.is_some())
            }
            Decision::Stop(Outcome::OutOfTime) => says_enough || self.choice.kept().is_none(),
            Decision::Stop(_) => true,
        };
        keep.then(|| {
            self.choice.keep_latest(failed.verdict);
            Slot::Latest
        })
    }

    fn prepare_retry(&mut self, verdict: &Verdict, wait: Duration, paced: bool, now: Instant) {
        match verdict.class() {
            Class::Repairable => self.spent.repairs += 1,
            _ if paced => {}
            _ => self.spent.transient += 1,
        }
        self.past = Some(Past::new(self.spent.attempts, verdict, self.past.take()));
        // The upstream holds a paced retry back, in its place in the queue.
        let own_wait = if paced { self.standing.rest } else { wait };
        self.phase = Phase::waiting(now, wait.max(own_wait));
        self.wait = Wait::For(own_wait);
        if let Some(failure) = self.journal.last() {
            telemetry::retrying(&self.name, failure, wait);
        }
    }

    /// Tells the attempts around this call not to retry what it has retried in vain.
    pub(super) fn note_give_up(&self, outcome: Outcome, verdict: &Verdict) {
        let retried = match verdict.class() {
            Class::Transient => self.spent.attempts > self.spent.repairs + 1,
            Class::Repairable => self.spent.repairs > 0,
            _ => return,
        };
        if let Some(upstream) = self.upstream {
            nesting::note_give_up(Kind::Upstream(upstream, Box::new(Kind::of(verdict))));
        }
        // A retry from outside would defeat a refusal that protects the service.
        if retried || matches!(outcome, Outcome::Budget | Outcome::CircuitOpen) {
            nesting::note_give_up(Kind::of(verdict));
        }
    }
}
