//! An upstream's state, as `tracing` events and gauges.

use super::{budget::Budget, line::Line, state::State};

const TARGET: &str = "retry::upstream";

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Snapshot {
    /// Infinite while there is no pace.
    rate: f64,
    waiting: usize,
    /// Infinite without a budget.
    retries_left: f64,
    is_held: bool,
    is_tripped: bool,
}

impl Snapshot {
    pub(super) fn of(state: &State, line: &Line) -> Self {
        Self {
            rate: state.pace.rate(),
            waiting: line.len(),
            retries_left: state.budget.as_ref().map_or(f64::INFINITY, Budget::retries_left),
            is_held: state.hold.is_some(),
            is_tripped: state.breaker.is_open(),
        }
    }

    pub(super) fn log_changes(self, before: &Self, upstream: &str) {
        let Self { rate, waiting, retries_left, is_held, is_tripped } = self;
        if rate.is_finite() && before.rate.is_infinite() {
            tracing::info!(target: TARGET, upstream, rate, "throttled; pacing calls");
        } else if rate.is_infinite() && before.rate.is_finite() {
            tracing::info!(target: TARGET, upstream, "no longer pacing calls");
        } else if rate < before.rate {
            tracing::debug!(target: TARGET, upstream, rate, waiting, "pace lowered");
        }
        if retries_left == 0.0 && before.retries_left > 0.0 {
            tracing::warn!(target: TARGET, upstream, "retry budget spent");
        }
        match (before.is_held, is_held) {
            (false, true) => tracing::info!(target: TARGET, upstream, "holding calls"),
            (true, false) => {
                tracing::info!(target: TARGET, upstream, waiting, "no longer holding calls")
            }
            _ => {}
        }
        match (before.is_tripped, is_tripped) {
            (false, true) => tracing::warn!(target: TARGET, upstream, "breaker opened"),
            (true, false) => tracing::info!(target: TARGET, upstream, "breaker closed"),
            _ => {}
        }
    }

    #[cfg(any(feature = "metrics", feature = "metrics024"))]
    pub(super) fn set_gauges(self, before: &Self, upstream: &str) {
        if self == *before {
            return;
        }
        for (name, value) in [
            ("retry_upstream_rate", if self.rate.is_finite() { self.rate } else { 0.0 }),
            ("retry_upstream_waiting", self.waiting as f64),
            ("retry_upstream_held", f64::from(self.is_held)),
            ("retry_upstream_budget", self.retries_left),
            ("retry_upstream_breaker_open", f64::from(self.is_tripped)),
        ] {
            if value.is_finite() {
                crate::record::metrics::set_gauge(name, upstream, value);
            }
        }
    }
}
