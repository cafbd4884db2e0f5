//! A quota that refills all at once, such as so many requests in each minute.
//!
//! Every attempt in flight when it runs out is refused. Counting the last window's quota lets one
//! attempt find the end of the next.

/// A service that refuses everything for this long has a window, not a bucket.
pub(super) const CLOSURE: f64 = 6.0;
/// Most windows last a minute, and a quota left unused is lost.
const TIME_TO_SPEND: f64 = 30.0;
/// Smaller counts are as likely to be a slow bucket.
const SMALLEST_QUOTA: u64 = 10;

pub(super) struct Window {
    /// The latest attempt refused while the service was closed.
    closed_at: Option<u64>,
    /// Attempts accepted before and after that one.
    quota: u64,
    used: u64,
    /// How long this closure has lasted, and how long the last did if the quota was the same.
    closed_for: f64,
    expected: f64,
}

impl Window {
    pub(super) const fn new() -> Self {
        Self { closed_at: None, quota: 0, used: 0, closed_for: 0.0, expected: 0.0 }
    }

    pub(super) fn closed(&mut self, serial: u64, closed_for: f64, as_counted: bool) {
        if self.used > 0 {
            self.expected = if as_counted { self.closed_for } else { 0.0 };
            self.quota = std::mem::take(&mut self.used);
        }
        self.closed_at = self.closed_at.max(Some(serial));
        self.closed_for = closed_for;
    }

    /// How much longer the service will stay closed, going by the last window.
    pub(super) fn likely_closed(&self, closed_for: f64) -> f64 {
        if self.used == 0 { self.expected - closed_for } else { 0.0 }
    }

    /// At the first sign that a new window has opened, returns a rate that will use its quota.
    pub(super) fn accepted(&mut self, serial: Option<u64>, count: u32) -> Option<f64> {
        if self.closed_at.is_some() && serial <= self.closed_at {
            self.quota += u64::from(count);
            return None;
        }
        let is_first = self.used == 0;
        self.used += u64::from(count);
        (is_first && self.quota >= SMALLEST_QUOTA && self.closed_for > CLOSURE)
            .then(|| self.quota as f64 / TIME_TO_SPEND)
    }

    /// Whether this attempt is the first beyond the last window's quota.
    pub(super) fn is_one_too_many(&self, serial: u64) -> bool {
        self.quota >= SMALLEST_QUOTA
            && self.closed_at.is_some_and(|at| serial == at + self.quota + 1)
    }
}
