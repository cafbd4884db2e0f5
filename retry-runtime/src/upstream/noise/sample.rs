//! A count of the failures among consecutive attempts.

/// The failures in a measure of their share, which is then good to about a fifth. Smaller counts that
/// serve for a first impression are parts of it.
pub(crate) const SAMPLE: f64 = 24.0;

#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub since: f64,
    first: u64,
    last: u64,
    pub failures: f64,
    /// The weight of all that was refused, for its own fault or not.
    pub refused: f64,
    /// Failures that came hard on the one before, as a limit's do.
    pub clumped: f64,
}

impl Sample {
    pub const fn new(serial: u64, now: f64) -> Self {
        Self { since: now, first: serial, last: serial, failures: 0.0, refused: 0.0, clumped: 0.0 }
    }

    pub fn add(&mut self, serial: u64, weight: f64) {
        self.clumped += f64::from(self.failures > 0.0 && serial.abs_diff(self.last) <= 2);
        (self.first, self.last) = (self.first.min(serial), self.last.max(serial));
        self.failures += 1.0;
        self.refused += weight;
    }

    pub fn attempts(self) -> f64 {
        (self.last - self.first + 1) as f64
    }

    pub fn share(self) -> f64 {
        self.failures / self.attempts()
    }
}
