//! The rate at which the service has lately been seen to accept calls.

use crate::upstream::noise::{SAMPLE, SLOWER};

pub(super) struct Proven {
    rate: f64,
    since: f64,
    accepted: f64,
}

impl Proven {
    pub const fn new() -> Self {
        Self { rate: 0.0, since: 0.0, accepted: 0.0 }
    }

    pub fn accepted(&mut self, now: f64) {
        // A measure takes about five seconds at least, so that a burst adds little to it.
        let is_measured = self.accepted >= 2.0 * SAMPLE && now - self.since >= SAMPLE / 5.0;
        if is_measured {
            let rate = self.accepted / (now - self.since);
            (self.rate, self.accepted) = (rate.max(self.rate * SLOWER), 0.0);
        }
        if self.accepted == 0.0 {
            self.since = now;
        }
        self.accepted += 1.0;
    }

    /// Zero until it has been measured.
    pub const fn rate(&self) -> f64 {
        self.rate
    }
}
