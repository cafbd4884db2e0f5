//! Every decision of an upstream, as a state machine over time in seconds. It never waits.

use super::{Caller, Permit, Refusal, Ticket, breaker::Breaker, budget::Budget, pace::Pace};
use crate::{Class, Outcome, Verdict};

/// The longest that one caller's hint holds back others who would not wait for it, in seconds.
const LONGEST_HOLD: f64 = 900.0;

pub(super) struct State {
    pub(super) pace: Pace,
    pub(super) budget: Budget,
    pub(super) breaker: Breaker,
    /// The serial of the latest attempt admitted here.
    serial: u64,
    /// The end of the server's hint.
    held_until: Option<f64>,
    /// The first and the latest refusal since the service last accepted anything.
    drought: Option<(f64, f64)>,
}

/// When an attempt was admitted, and its place among the others.
#[derive(Clone, Copy)]
pub(super) struct Sent {
    pub(super) serial: u64,
    pub(super) at: f64,
}

impl State {
    pub(super) const fn new(pace: Pace, budget: Budget, breaker: Breaker) -> Self {
        Self { pace, budget, breaker, serial: 0, held_until: None, drought: None }
    }

    pub(super) fn is_healthy(&self) -> bool {
        self.pace.rate().is_infinite() && self.held_until.is_none() && !self.breaker.is_open()
    }

    /// When the next attempt may start.
    pub(super) fn next_turn(&self) -> f64 {
        self.pace.next_turn().max(self.held_until.unwrap_or(0.0))
    }

    /// Why a caller with this patience should stop waiting, if it should.
    pub(super) fn refusal(&self, patience: f64, now: f64) -> Option<Refusal> {
        if self.breaker.refuses(now) {
            Some(Refusal::CircuitOpen)
        } else if self.held_until.is_some_and(|until| until > now + patience) {
            Some(Refusal::HintTooLong)
        } else if self.next_turn() > now && self.is_starved(patience) {
            Some(Refusal::Throttled)
        } else {
            None
        }
    }

    pub(super) fn admit(&mut self, waited: bool, now: f64) -> Ticket {
        // A ticket keeps the low bits, and zero there means that it was not admitted here.
        self.serial += if self.serial as u32 == u32::MAX { 2 } else { 1 };
        self.held_until = None;
        self.pace.sent(waited, now);
        self.breaker.sent(self.serial, now);
        Ticket { serial: self.serial as u32, sent_ms: millis(now) }
    }

    /// Takes in the successes of attempts that ended while the service was healthy.
    pub(super) fn credit(&mut self, successes: u32) {
        if successes > 0 {
            self.budget.credit(successes);
            self.breaker.succeeded(None);
            self.drought = None;
        }
    }

    pub(super) fn succeeded(&mut self, ticket: Ticket, now: f64) {
        self.budget.credit(1);
        self.breaker.succeeded(self.sent(ticket, now).map(|sent| sent.serial));
        self.drought = None;
    }

    pub(super) fn failed(&mut self, ticket: Ticket, verdict: &Verdict, caller: Caller, now: f64) {
        let sent = self.sent(ticket, now);
        let serial = sent.map(|sent| sent.serial);
        if verdict.class() != Class::Transient {
            return self.breaker.learned_nothing(serial, now);
        }
        let patience = caller.patience.as_secs_f64();
        if let Some(hint) = verdict.retry_after() {
            let hint = hint.as_secs_f64();
            let until = now + if hint > patience { hint.min(LONGEST_HOLD) } else { hint };
            self.held_until = Some(self.held_until.map_or(until, |held| held.max(until)));
        }
        if verdict.is_throttled() {
            self.pace.throttled(sent, now);
            self.breaker.learned_nothing(serial, now);
            let ongoing = self.drought.filter(|(_, latest)| now - latest <= patience);
            self.drought = Some((ongoing.map_or(now, |(first, _)| first), now));
        } else {
            self.breaker.failed(serial, now);
        }
    }

    pub(super) fn permit_retry(&mut self, verdict: &Verdict, caller: Caller, now: f64) -> Permit {
        if self.breaker.refuses(now) {
            Permit::Refused(Outcome::CircuitOpen)
        } else if !verdict.is_throttled() {
            if self.budget.spend(now) { Permit::Backoff } else { Permit::Refused(Outcome::Budget) }
        } else if self.is_starved(caller.patience.as_secs_f64()) {
            Permit::Refused(Outcome::Exhausted)
        } else {
            Permit::Paced
        }
    }

    fn is_starved(&self, patience: f64) -> bool {
        self.drought.is_some_and(|(first, latest)| latest - first >= patience)
    }

    fn sent(&self, ticket: Ticket, now: f64) -> Option<Sent> {
        (ticket.serial != 0).then(|| Sent {
            serial: self.serial - u64::from((self.serial as u32).wrapping_sub(ticket.serial)),
            at: now - f64::from(millis(now).wrapping_sub(ticket.sent_ms)) / 1e3,
        })
    }
}

/// Wraps after 49 days, which no attempt lasts.
fn millis(seconds: f64) -> u32 {
    (seconds * 1e3).round() as u64 as u32
}
