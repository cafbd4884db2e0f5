//! The settings of an [`Upstream`].

use std::time::Duration;

use super::{
    breaker::Breaker, budget::Budget, handle::Upstream, pace::Pace, state::State, stated::Stated,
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
    /// The cost allowed in each period, and its seconds.
    max_cost: Option<(f64, f64)>,
    budget: Option<(f64, u32)>,
    breaker: Option<(u32, Duration)>,
}

impl Upstream {
    /// An upstream that learns its pace and waits out outages.
    #[must_use]
    pub const fn new(name: &'static str) -> Self {
        Self::builder(name).build()
    }

    /// Starts an upstream with a known limit, or one that fails fast.
    pub const fn builder(name: &'static str) -> UpstreamBuilder {
        UpstreamBuilder::new(name)
    }
}

impl UpstreamBuilder {
    pub(super) const fn new(name: &'static str) -> Self {
        Self { name, max_rate: f64::INFINITY, max_cost: None, budget: None, breaker: None }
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

    /// Sends calls whose `cost`, such as their tokens, adds up to at most `cost` in each `period`, evenly
    /// spaced. A call with no cost counts as 1, and one that is larger than the limit as all of it.
    ///
    /// # Panics
    /// If either is zero.
    pub const fn cost_rate(mut self, cost: u64, period: Duration) -> Self {
        assert!(cost > 0, "an upstream's cost rate needs a cost of at least 1");
        assert!(!period.is_zero(), "an upstream's cost rate needs a period longer than zero");
        self.max_cost = Some((cost as f64, period.as_secs_f64()));
        self
    }

    /// Fails calls in an outage, rather than holding them: it allows `share` retries for each recent
    /// success, above a `reserve`. Throttling is still waited out. 0.2 and 20 suit most services.
    ///
    /// # Panics
    /// If `share` is negative or not finite.
    pub const fn budget(mut self, share: f64, reserve: u32) -> Self {
        assert!(
            share.is_finite() && share >= 0.0,
            "a budget's share must be finite and at least 0"
        );
        self.budget = Some((share, reserve));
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
        let budget = match self.budget {
            Some((share, reserve)) => Some(Budget::new(share, reserve)),
            None => None,
        };
        let (pace, stated) = (Pace::new(self.max_rate), Stated::new(self.max_cost));
        let state = State::new(pace, stated, budget, Breaker::new(self.breaker));
        Upstream::with_state(
            self.name,
            state,
            self.max_rate.is_infinite() && self.max_cost.is_none(),
        )
    }
}
