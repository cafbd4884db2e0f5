//! The send rate: cut once for each round of refusals, and raised while callers wait.

use super::state::Sent;

const SLOWEST: f64 = 0.25;
/// Timers fire late, so a turn may be taken this many seconds late without delaying the next.
const CATCH_UP: f64 = 0.002;

pub(super) struct Pace {
    max_rate: f64,
    rate: f64,
    growth: f64,
    last_turn: f64,
    last_wait: f64,
    cut_at: f64,
}

impl Pace {
    pub(super) const fn new(max_rate: f64) -> Self {
        let never = f64::NEG_INFINITY;
        Self {
            max_rate,
            rate: max_rate,
            growth: 0.0,
            last_turn: never,
            last_wait: 0.0,
            cut_at: never,
        }
    }

    pub(super) fn rate(&self) -> f64 {
        self.rate
    }

    pub(super) fn next_turn(&self) -> f64 {
        self.last_turn + self.rate.recip()
    }

    pub(super) fn sent(&mut self, waited: bool, now: f64) {
        self.last_turn = self.next_turn().max(now - CATCH_UP);
        if waited {
            self.last_wait = now;
            self.growth = (self.growth * (0.3 / self.rate).exp()).min(1.0);
            self.rate = (self.rate + self.growth).min(self.max_rate);
        } else if now - self.last_wait > 30.0 {
            self.rate = self.max_rate;
        }
    }

    pub(super) fn throttled(&mut self, sent: Option<Sent>, now: f64) {
        if self.rate.is_infinite() {
            (self.rate, self.growth) = (2.0, 1.0);
        } else if sent.is_some_and(|sent| sent.at >= self.cut_at) {
            (self.rate, self.growth) = ((self.rate * 0.85).max(SLOWEST).min(self.max_rate), 0.02);
        } else {
            return;
        }
        (self.cut_at, self.last_turn, self.last_wait) = (now, now, now);
    }
}
