//! The settings of an [`Upstream`].

use std::{
    borrow::Cow,
    sync::{Mutex, atomic::AtomicU32},
    time::Duration,
};

use super::{
    Shared, Upstream, WATCHED, breaker::Breaker, budget::Budget, line::Line, pace::Pace,
    state::State,
};

/// Builds an [`Upstream`]. Every method is `const`, so a bad value in a `static` fails to compile.
///
/// ```
/// use retry_runtime::Upstream;
/// use std::time::Duration;
///
/// static SEARCH: Upstream = Upstream::builder("search")
///     .rate(500, Duration::from_secs(60))
///     .breaker(5, Duration::from_secs(30))
///     .build();
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct UpstreamBuilder {
    name: &'static str,
    max_rate: f64,
    share: f64,
    reserve: u32,
    breaker: Option<(u32, Duration)>,
}

impl Upstream {
    /// An upstream that learns its pace, has a retry budget, and has no breaker.
    #[must_use]
    pub const fn new(name: &'static str) -> Self {
        Self::builder(name).build()
    }

    /// Starts an upstream with a known rate, a breaker or another budget.
    pub const fn builder(name: &'static str) -> UpstreamBuilder {
        UpstreamBuilder::new(name)
    }
}

impl UpstreamBuilder {
    pub(super) const fn new(name: &'static str) -> Self {
        Self { name, max_rate: f64::INFINITY, share: 0.2, reserve: 20, breaker: None }
    }

    /// Sends at most `requests` in each `period`, evenly spaced. Throttling still lowers the pace.
    ///
    /// # Panics
    /// If either is zero.
    pub const fn rate(mut self, requests: u32, period: Duration) -> Self {
        assert!(requests > 0, "an upstream's rate needs at least one request");
        assert!(!period.is_zero(), "an upstream's rate needs a period longer than zero");
        self.max_rate = requests as f64 / period.as_secs_f64();
        self
    }

    /// Allows `share` retries for each recent success, above a `reserve`. The defaults are 0.2 and 20.
    ///
    /// # Panics
    /// If `share` is negative or not finite.
    pub const fn budget(mut self, share: f64, reserve: u32) -> Self {
        assert!(
            share.is_finite() && share >= 0.0,
            "a budget's share must be finite and at least 0"
        );
        self.share = share;
        self.reserve = reserve;
        self
    }

    /// Fails calls at once after `failures` transient failures in a row. After each `cool_down` one
    /// call goes through as a probe, and its success closes the breaker. Throttling does not count.
    ///
    /// # Panics
    /// If either is zero.
    pub const fn breaker(mut self, failures: u32, cool_down: Duration) -> Self {
        assert!(failures > 0, "a breaker needs at least one failure to open");
        assert!(!cool_down.is_zero(), "a breaker needs a cool-down longer than zero");
        self.breaker = Some((failures, cool_down));
        self
    }

    /// The upstream.
    #[must_use]
    pub const fn build(self) -> Upstream {
        let state = State::new(
            Pace::new(self.max_rate),
            Budget::new(self.share, self.reserve),
            Breaker::new(self.breaker),
        );
        Upstream {
            name: Cow::Borrowed(self.name),
            health: AtomicU32::new(if self.max_rate.is_finite() { WATCHED } else { 0 }),
            shared: Mutex::new(Shared {
                state,
                line: Line::new(),
                elapsed: Duration::ZERO,
                last_reading: None,
            }),
        }
    }
}
