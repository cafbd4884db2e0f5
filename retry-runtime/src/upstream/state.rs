//! Every decision of an upstream, as a state machine over time in seconds. It never waits.

use std::time::Duration;

use super::{
    breaker::Breaker,
    budget::Budget,
    caller::{Caller, ROUNDING, Sent, Ticket},
    pace::Pace,
    standing::Standing,
};
use crate::{
    model::{Class, Classify, Interrupted, Outcome, Verdict},
    rules::Refusal,
};

/// The longest that one caller's hint holds back the others.
const LONGEST_HOLD: Duration = Duration::from_secs(3600);

/// How long a caller will wait for a turn.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) patience: Duration,
    /// In the state's time.
    pub(super) start_by: Duration,
}

pub(super) struct State {
    pub(super) pace: Pace,
    pub(super) budget: Budget,
    pub(super) breaker: Breaker,
    /// The end of the server's hint.
    held_until: Option<f64>,
    /// A wrapping count of the attempts that were not throttled.
    accepted: u32,
}

impl State {
    pub(super) const fn new(pace: Pace, budget: Budget, breaker: Breaker) -> Self {
        Self { pace, budget, breaker, held_until: None, accepted: 0 }
    }

    pub(super) fn is_healthy(&self) -> bool {
        self.pace.rate().is_infinite() && self.held_until.is_none() && !self.breaker.is_open()
    }

    /// When the next attempt may start.
    pub(super) fn next_turn(&self) -> f64 {
        self.pace.next_turn().max(self.held_until.unwrap_or(0.0))
    }

    pub(super) fn is_due(&self, now: f64) -> bool {
        self.next_turn() <= now + ROUNDING
    }

    /// Why a caller should stop waiting, if it should.
    pub(super) fn refusal(&self, limits: Limits, now: f64) -> Option<Refusal> {
        let patience = limits.patience.as_secs_f64();
        let earliest = self.pace.earliest_turn().max(self.held_until.unwrap_or(0.0));
        if self.breaker.refuses(now) {
            Some(Refusal::CircuitOpen)
        } else if self.held_until.is_some_and(|until| until > now + patience + ROUNDING) {
            Some(Refusal::HintTooLong)
        } else if !self.is_due(now) && self.pace.is_starved(patience) {
            Some(Refusal::Throttled)
        } else if earliest > limits.start_by.as_secs_f64() + ROUNDING {
            Some(Refusal::OutOfTime)
        } else {
            None
        }
    }

    pub(super) fn admit(&mut self, waited: bool, now: f64) -> Ticket {
        self.held_until = None;
        let sent = self.pace.send(waited, now);
        self.breaker.sent(sent.serial, now);
        Ticket { serial: sent.serial as u32, sent_ms: millis(now) | ADMITTED }
    }

    /// Takes in the successes of attempts that ended while the service was healthy.
    pub(super) fn credit(&mut self, successes: u32) {
        if successes > 0 {
            self.record_successes(None, successes);
        }
    }

    pub(super) fn succeeded(&mut self, ticket: Ticket, now: f64) {
        self.record_successes(self.sent(ticket, now), 1);
    }

    /// Returns the call's new standing.
    pub(super) fn failed(
        &mut self,
        ticket: Ticket,
        verdict: &Verdict,
        caller: Caller,
        now: f64,
    ) -> Standing {
        let sent = self.sent(ticket, now);
        let serial = sent.map(|sent| sent.serial);
        let is_transient = verdict.class() == Class::Transient;
        let hint = verdict.retry_after().filter(|_| is_transient).unwrap_or_default();
        let hold = hint.min(LONGEST_HOLD).as_secs_f64();
        let mut standing = caller.standing;
        standing.rest = Duration::ZERO;

        if is_transient && verdict.tag() == Interrupted::CircuitOpen.classify().tag() {
            self.breaker.blocked(serial);
        } else if is_transient && !verdict.is_throttled() {
            self.breaker.failed(serial, now);
        } else {
            self.breaker.learned_nothing(serial, now);
        }
        if !verdict.is_throttled() {
            self.record_accepted(sent, 1);
        } else if standing.throttled(self.accepted, hint, caller.patience) {
            return standing;
        } else {
            self.pace.throttled(sent, hint.min(caller.patience).as_secs_f64().max(hold), now);
            if hint > LONGEST_HOLD {
                standing.rest = hint;
            }
        }
        if hold > 0.0 {
            self.held_until = Some(self.held_until.unwrap_or(0.0).max(now + hold));
        }
        standing
    }

    pub(super) fn objection_to_retry(
        &mut self,
        verdict: &Verdict,
        caller: Caller,
        now: f64,
    ) -> Option<Outcome> {
        if self.breaker.refuses(now) {
            Some(Outcome::CircuitOpen)
        } else if !verdict.is_throttled() {
            (!self.budget.spend(now)).then_some(Outcome::Budget)
        } else if self.pace.is_starved(caller.patience.as_secs_f64())
            || caller.standing.is_hopeless(caller.patience)
        {
            Some(Outcome::Exhausted)
        } else if caller.time_left.is_some_and(|left| caller.standing.rest > left) {
            Some(Outcome::OutOfTime)
        } else {
            None
        }
    }

    fn record_successes(&mut self, sent: Option<Sent>, count: u32) {
        self.budget.credit(count);
        self.breaker.succeeded(sent.map(|sent| sent.serial));
        self.record_accepted(sent, count);
    }

    fn record_accepted(&mut self, sent: Option<Sent>, count: u32) {
        self.accepted = self.accepted.wrapping_add(count);
        self.pace.accepted(sent, count);
    }

    /// Restores what a ticket keeps only the low bits of.
    fn sent(&self, ticket: Ticket, now: f64) -> Option<Sent> {
        let latest = self.pace.serial();
        let behind = (latest as u32).wrapping_sub(ticket.serial);
        let age_ms = millis(now).wrapping_sub(ticket.sent_ms) & !ADMITTED;
        (ticket.sent_ms & ADMITTED != 0).then(|| Sent {
            serial: latest.saturating_sub(behind.into()),
            at: now - f64::from(age_ms) / 1e3,
        })
    }
}

/// Set in the time of every ticket that is not the default. The rest wraps after 24 days.
const ADMITTED: u32 = 1 << 31;

fn millis(seconds: f64) -> u32 {
    (seconds * 1e3).round() as u64 as u32
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::time::Clock;

    fn fresh(max_rate: f64) -> State {
        State::new(Pace::new(max_rate), Budget::new(0.2, 20), Breaker::new(None))
    }

    #[test]
    fn a_ticket_keeps_its_age_when_its_time_wraps() {
        let mut state = fresh(1.0);
        for wrap in [f64::from(ADMITTED), f64::from(u32::MAX)] {
            let at = wrap / 1e3 - 1.0;
            let ticket = state.admit(false, at);
            assert!((state.sent(ticket, at + 5.0).unwrap().at - at).abs() < 2e-3);
        }
        assert!(state.sent(Ticket::default(), 1.0).is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_answers_in_any_order_leave_a_turn_within_the_hour(
            max_rate in prop::sample::select(vec![0.01, 50.0, 1e12, f64::INFINITY]),
            steps in prop::collection::vec((0..9usize, 0..6usize, any::<prop::sample::Index>()), 0..400),
        ) {
            let (mut state, mut now, mut out) = (fresh(max_rate), 0.0, vec![Ticket::default(); 5]);
            let caller = Caller {
                clock: Clock::Blocking,
                patience: Duration::MAX,
                time_left: None,
                standing: Standing::default(),
                skip_waits: false,
            };
            for (action, size, which) in steps {
                let span = [0.0, 0.0, 1e-4, 0.1, 7.0, 1e6][size];
                if action < 4 || out.is_empty() {
                    now = state.next_turn().max(now);
                    out.push(state.admit(size < 4, now));
                    continue;
                }
                let ticket = out.swap_remove(which.index(out.len()));
                let refusal = Verdict::throttled();
                match action {
                    4 => now += span,
                    5 => state.succeeded(ticket, now),
                    6 => _ = state.failed(ticket, &refusal.with_retry_after(Duration::from_secs_f64(span)), caller, now),
                    _ => _ = state.failed(ticket, &refusal, caller, now),
                }
                prop_assert!(state.pace.rate() > 0.0 && state.pace.rate() <= max_rate);
                prop_assert!(state.next_turn() <= now + 3600.1);
            }
        }
    }
}
