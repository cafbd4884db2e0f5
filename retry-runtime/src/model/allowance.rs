//! What a response says is left of a rate limit.

use std::time::Duration;

/// One limit, as of the request that the response answers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Allowance {
    pub limit: Option<f64>,
    pub remaining: f64,
    /// Until it is full again.
    pub reset: Duration,
    /// It refills bit by bit, rather than all at once at the reset.
    pub is_gradual: bool,
}

/// A response's limits on requests and on tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Allowances {
    pub requests: Option<Allowance>,
    pub tokens: Option<Allowance>,
}

impl Allowance {
    /// What comes back each second, if it is gradual and that can be told.
    pub fn refill(self) -> Option<f64> {
        let rate = (self.limit? - self.remaining) / self.reset.as_secs_f64();
        (self.is_gradual && rate.is_normal()).then_some(rate)
    }

    /// How long until there is room for `cost`, if there is none now.
    fn wait_for(self, cost: f64) -> Option<Duration> {
        let refilled = |rate| Duration::try_from_secs_f64((cost - self.remaining) / rate).ok();
        let wait = self.refill().and_then(refilled).unwrap_or(self.reset).min(self.reset);
        (self.remaining < cost && !wait.is_zero()).then_some(wait)
    }
}

impl Allowances {
    /// How long a refused request must wait for room. One of unknown cost may be large, so it waits for
    /// a quarter of the tokens more, unless the limit on requests explains the refusal.
    pub fn wait_for(self, cost: Option<f64>) -> Option<Duration> {
        let requests = self.requests.and_then(|requests| requests.wait_for(1.0));
        let guess = |tokens: Allowance| {
            let limit =
                tokens.limit.filter(|limit| requests.is_none() && tokens.remaining < limit * 0.75);
            limit.map_or(1.0, |limit| tokens.remaining + limit / 4.0)
        };
        requests.max(self.tokens.and_then(|it| it.wait_for(cost.unwrap_or_else(|| guess(it)))))
    }
}
