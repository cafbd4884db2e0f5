//! What calls to one service learn together: a pace, a retry budget and a breaker.

mod breaker;
mod budget;
mod builder;
mod line;
mod pace;
mod state;
mod telemetry;
mod turn;

use std::{
    borrow::Cow,
    fmt,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

pub use builder::UpstreamBuilder;

use crate::{Outcome, Verdict, clock::Clock};
use line::Line;
use state::State;

/// What calls to one service learn together: how fast to send, and when retries no longer help.
pub struct Upstream {
    name: Cow<'static, str>,
    /// `WATCHED`, or else the successes not yet told to the state, up to `budget::MEMORY`.
    /// Once the count is full, healthy calls only read this, so threads do not contend for it.
    health: AtomicU32,
    shared: Mutex<Shared>,
}

/// Set in `health` while every attempt must go through the state.
const WATCHED: u32 = 1 << 31;

struct Shared {
    state: State,
    line: Line,
    /// The state's time, in seconds. It never runs backwards, even if callers' clocks disagree.
    now: f64,
    last_reading: Option<Instant>,
}

/// Identifies an admitted attempt. The default is one admitted while the service was healthy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Ticket {
    serial: u32,
    sent_ms: u32,
}

/// What an upstream needs to know of a call.
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    pub clock: Clock,
    /// The call's `max_retry_after`.
    pub patience: Duration,
    /// Until `retry_for` or `deadline`.
    pub time_left: Option<Duration>,
    pub is_retry: bool,
    /// Inside `testing::no_wait`.
    pub skip_waits: bool,
}

/// Why an attempt may not start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Throttled,
    HintTooLong,
    OutOfTime,
    CircuitOpen,
}

/// Whether a transient failure may be retried, and who does the waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Permit {
    /// After the call's own backoff.
    Backoff,
    /// As soon as the upstream admits it.
    Paced,
    Refused(Outcome),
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

    /// The name in events and metrics.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Admits an attempt if the service is healthy. Otherwise call `enter`.
    #[inline]
    pub(crate) fn try_enter(&self) -> Option<Ticket> {
        (self.health.load(Relaxed) & WATCHED == 0).then(Ticket::default)
    }

    #[inline]
    pub(crate) fn succeeded(&self, ticket: Ticket, clock: Clock) {
        let health = self.health.load(Relaxed);
        if health & WATCHED != 0 {
            self.succeeded_while_watched(ticket, clock);
        } else if health < budget::MEMORY {
            self.health.fetch_add(1, Relaxed);
        }
    }

    #[cold]
    fn succeeded_while_watched(&self, ticket: Ticket, clock: Clock) {
        self.update(clock, |shared| shared.state.succeeded(ticket, shared.now));
    }

    /// Reports a failed attempt of any class.
    pub(crate) fn failed(&self, ticket: Ticket, verdict: &Verdict, caller: Caller) {
        self.update(caller.clock, |shared| {
            shared.state.failed(ticket, verdict, caller, shared.now)
        });
    }

    /// Asked after `failed`, when the call's own rules allow a transient retry.
    pub(crate) fn permit_retry(&self, verdict: &Verdict, caller: Caller) -> Permit {
        self.update(caller.clock, |shared| shared.state.permit_retry(verdict, caller, shared.now))
    }

    /// Applies `change` at the present time, then serves the line and publishes the result.
    fn update<T>(&self, clock: Clock, change: impl FnOnce(&mut Shared) -> T) -> T {
        let mut guard = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = &mut *guard;
        let reading = clock.now();
        if let Some(last) = shared.last_reading.replace(reading) {
            shared.now += reading.saturating_duration_since(last).as_secs_f64();
        }
        let before = telemetry::Snapshot::of(shared);
        shared.state.credit(self.health.fetch_and(WATCHED, Relaxed) & !WATCHED);

        let result = change(shared);

        let wakers = shared.line.serve(&mut shared.state, shared.now);
        if shared.state.is_healthy() && shared.line.is_empty() {
            self.health.fetch_and(!WATCHED, Relaxed);
        } else {
            self.health.fetch_or(WATCHED, Relaxed);
        }
        let after = telemetry::Snapshot::of(shared);
        // Wakers and subscribers are other people's code, which may call back in.
        drop(guard);
        wakers.into_iter().for_each(std::task::Waker::wake);
        after.report(&before, &self.name);
        result
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream").field("name", &self.name).finish_non_exhaustive()
    }
}
