//! An upstream's state, as `tracing` events and gauges.

use super::Shared;

pub(super) struct Snapshot {
    rate: f64,
    waiting: usize,
    retries_left: f64,
    is_open: bool,
}

impl Snapshot {
    pub(super) fn of(Shared { state, line, .. }: &Shared) -> Self {
        Self {
            rate: state.pace.rate(),
            waiting: line.len(),
            retries_left: state.budget.retries_left(),
            is_open: state.breaker.is_open(),
        }
    }

    pub(super) fn report(&self, before: &Self, upstream: &str) {
        let Self { rate, waiting, retries_left, is_open } = *self;
        if rate < before.rate {
            tracing::debug!(target: "retry::upstream", upstream, rate, waiting, "pace lowered");
        }
        if retries_left == 0.0 && before.retries_left > 0.0 {
            tracing::warn!(target: "retry::upstream", upstream, "retry budget spent");
        }
        if is_open && !before.is_open {
            tracing::warn!(target: "retry::upstream", upstream, "breaker opened");
        }
    }
}
