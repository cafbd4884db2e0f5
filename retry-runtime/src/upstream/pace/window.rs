//! A quota that refills all at once, such as so many requests in each minute.
//!
//! Every attempt in flight when it runs out is refused. Counting the last window's quota lets one
//! attempt find the end of the next.

use crate::upstream::{caller::MINUTE, runs::Run};

/// A service that refuses everything for this long has a window, not a bucket.
pub(super) const CLOSURE: f64 = 6.0;
/// Smaller counts are as likely to be a slow bucket.
const SMALLEST_QUOTA: u64 = 10;

pub(super) struct Window {
    /// The latest attempt refused while the service was closed, and those accepted before that closure.
    closed_at: u64,
    quota: u64,
    pub is_closed: bool,
    /// Refusals since the window opened. A quota has none before its end, so many mean a bucket.
    refusals: u64,
    /// How long this closure has lasted, and how long the last did if the quota was the same.
    closed_for: f64,
    expected: f64,
}

impl Window {
    pub const fn new() -> Self {
        Self {
            closed_at: 0,
            quota: 0,
            is_closed: false,
            refusals: 0,
            closed_for: 0.0,
            expected: 0.0,
        }
    }

    pub fn closed(&mut self, run: Run, closed_for: f64) {
        if run.first > self.closed_at + 1 {
            self.expected = if self.is_one_too_many(run.first) { self.closed_for } else { 0.0 };
            let is_bucket = self.refusals > u64::from(run.failures) + 1;
            self.quota = if is_bucket { 0 } else { run.first - self.closed_at - 1 };
            self.is_closed = true;
        }
        self.closed_at = self.closed_at.max(run.last);
        (self.closed_for, self.refusals) = (closed_for, 0);
    }

    pub const fn refused(&mut self) {
        self.refusals += 1;
    }

    pub fn is_counted(&self) -> bool {
        self.is_closed && self.expected > CLOSURE
    }

    /// How much longer the service will stay closed, going by the last window.
    pub fn likely_closed(&self, closed_for: f64) -> f64 {
        if self.is_closed { self.expected - closed_for } else { 0.0 }
    }

    /// At the first sign that a new window has opened, gives a rate that spends its quota in good time.
    pub fn accepted(&mut self, serial: u64) -> Option<f64> {
        let is_first = serial > self.closed_at && std::mem::take(&mut self.is_closed);
        (is_first && self.quota >= SMALLEST_QUOTA && self.closed_for > CLOSURE)
            .then(|| self.quota as f64 / (MINUTE / 2.0))
    }

    /// Whether this attempt is the first beyond the last window's quota.
    pub fn is_one_too_many(&self, serial: u64) -> bool {
        self.quota >= SMALLEST_QUOTA && serial == self.closed_at + self.quota + 1
    }
}
