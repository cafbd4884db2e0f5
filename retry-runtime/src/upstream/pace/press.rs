//! A bolder pace, for calls that are running out of time while failures keep cutting the usual one.
//!
//! The usual pace seeks few refusals, so noise or other processes can keep it under the limit. That costs
//! a batch only time, but these calls are lost. This one seeks to have half of its attempts accepted. It
//! lasts for a spell, and the next is twice as long if the failures are soon back.

use super::rate::{FEW, LEAST_CUT};
use crate::upstream::{caller::MINUTE, noise::SAMPLE};

pub(super) struct Press {
    /// The recent failures under the usual pace, by their weight as evidence against it.
    doubt: f64,
    rate: f64,
    /// The attempts of the last spell, less what has faded since, and those left of this one.
    spell: f64,
    left: f64,
}

impl Press {
    pub const fn new() -> Self {
        Self { doubt: 0.0, rate: 0.0, spell: 0.0, left: 0.0 }
    }

    /// The rate, during a spell.
    pub fn rate(&self) -> Option<f64> {
        (self.left > 0.0).then_some(self.rate)
    }

    pub fn doubt(&mut self, weight: f64) {
        self.doubt += weight;
    }

    /// Notes an attempt under the usual pace.
    pub fn fade(&mut self) {
        self.doubt *= 1.0 - 1.0 / SAMPLE;
        self.spell *= 1.0 - 1.0 / (4.0 * SAMPLE);
    }

    /// Begins a spell from above `rate` if the usual pace is in doubt, and says whether it did.
    pub fn begin(&mut self, rate: f64) -> bool {
        let begins = self.left <= 0.0 && self.doubt >= FEW;
        if begins {
            self.spell = (self.spell * 2.0).clamp(SAMPLE, 2.0 * SAMPLE * SAMPLE);
            (self.rate, self.left, self.doubt) = (rate * 2.0, self.spell, 0.0);
        }
        begins
    }

    pub const fn end(&mut self) {
        self.left = 0.0;
    }

    /// Notes an attempt in a spell, and the time since the last if the pace held it back.
    pub fn sent(&mut self, held_for: Option<f64>, lag: f64) {
        // Attempts that are far apart burden no service, so up to five in six of those may fail.
        let boldness = held_for.map_or(0.0, |gap| 1.0 + (2.0 * gap).min(2.0 / 3.0));
        self.rate *= (self.step(lag) * boldness).exp();
        self.left -= 1.0;
    }

    pub fn failed(&mut self, lag: f64) {
        self.rate = (self.rate * (-2.0 * self.step(lag)).exp()).max(MINUTE.recip());
    }

    /// A failure takes back two of these. Larger ones would make the rate wander.
    fn step(&self, lag: f64) -> f64 {
        (LEAST_CUT / 2.0).min((self.rate * (1.0 + lag)).recip())
    }
}
