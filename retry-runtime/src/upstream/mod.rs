//! What calls to one service learn together: a pace, a retry budget and a breaker.

mod breaker;
mod budget;
mod builder;
mod caller;
mod line;
mod pace;
mod standing;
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
    task::Waker,
    time::{Duration, Instant},
};

pub use builder::UpstreamBuilder;

use crate::{
    model::{Class, Outcome, Verdict},
    time::Clock,
};
pub(crate) use caller::{Caller, Ticket};
use line::Line;
pub(crate) use standing::Standing;
use state::State;

/// What calls to one service learn together: how fast to send, and when retries no longer help.
///
/// - **Pace.** Throttling lowers the send rate of all calls, and success raises it again. One
///   caller's hint holds back all. A throttled retry waits its turn and spends no `transient` count.
/// - **Budget.** Other retries stop once they exceed a share of recent successes, above a reserve.
/// - **Breaker**, [on request](UpstreamBuilder::breaker). Calls fail at once while it is open.
///
/// While the service is healthy, a call takes no lock and reads no clock.
///
/// ```
/// use retry_runtime::{Upstream, retry};
///
/// static OPENAI: Upstream = Upstream::new("openai");
///
/// #[retry(effect = "pure", upstream = OPENAI)]
/// async fn embed(text: &str) -> std::io::Result<Vec<f32>> {
///     # Ok(vec![text.len() as f32])
///     # /*
///     client.embed(text).await
///     # */
/// }
/// ```
pub struct Upstream {
    name: Cow<'static, str>,
    /// `WATCHED`, or else the successes not yet told to the state, up to `MOST_COUNTED`.
    /// Once the count is full, healthy calls only read this, so threads do not contend for it.
    health: AtomicU32,
    shared: Mutex<Shared>,
}

/// Set in `health` while every attempt must go through the state.
const WATCHED: u32 = 1 << 31;
/// Enough to count a minute's quota at a thousand a second.
const MOST_COUNTED: u32 = 1 << 16;

struct Shared {
    state: State,
    line: Line,
    /// The state's time. It never runs backwards, even if callers' clocks disagree.
    elapsed: Duration,
    last_reading: Option<Instant>,
}

impl Upstream {
    /// Renames an upstream, for names that are known only at run time, such as one for each tenant.
    #[must_use]
    pub fn with_name(self, name: impl Into<Cow<'static, str>>) -> Self {
        Self { name: name.into(), ..self }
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
        } else if health < MOST_COUNTED {
            self.health.fetch_add(1, Relaxed);
        }
    }

    #[cold]
    fn succeeded_while_watched(&self, ticket: Ticket, clock: Clock) {
        self.update(clock, |shared| shared.state.succeeded(ticket, shared.now()));
    }

    /// Reports a failed attempt of any class, and returns the call's new standing.
    pub(crate) fn failed(&self, ticket: Ticket, verdict: &Verdict, caller: Caller) -> Standing {
        if verdict.class() != Class::Transient && self.try_enter().is_some() {
            return caller.standing;
        }
        self.update(caller.clock, |shared| {
            let mut standing = shared.state.failed(ticket, verdict, caller, shared.now());
            if caller.skip_waits && verdict.is_throttled() {
                // As a wait of the call's own, it is recorded and counts against its time limits.
                standing.rest = standing.rest.max(shared.until_next_turn());
            }
            standing
        })
    }

    /// Asked after `failed`, when the call's own rules allow a transient retry.
    pub(crate) fn objection_to_retry(&self, verdict: &Verdict, caller: Caller) -> Option<Outcome> {
        self.update(caller.clock, |shared| {
            let objection = shared.state.objection_to_retry(verdict, caller, shared.now());
            if caller.skip_waits && objection.is_none() {
                let own_wait = caller.standing.rest.max(verdict.retry_after().unwrap_or_default());
                shared.skip(own_wait.min(shared.until_next_turn()));
            }
            objection
        })
    }

    /// Applies `change` at the present time, then wakes whom it concerns and publishes the result.
    fn update<T>(&self, clock: Clock, change: impl FnOnce(&mut Shared) -> T) -> T {
        let mut guard = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = &mut *guard;
        let reading = clock.now();
        if let Some(last) = shared.last_reading.replace(reading) {
            shared.elapsed = shared.elapsed.saturating_add(reading.saturating_duration_since(last));
        }
        let before = telemetry::Snapshot::of(&shared.state, &shared.line);
        shared.state.credit(self.health.fetch_and(WATCHED, Relaxed) & !WATCHED);

        let result = change(shared);

        let wakers = shared.line.take_wakers(&shared.state, shared.now());
        if shared.state.is_healthy() && shared.line.is_empty() {
            self.health.fetch_and(!WATCHED, Relaxed);
        } else {
            self.health.fetch_or(WATCHED, Relaxed);
        }
        let after = telemetry::Snapshot::of(&shared.state, &shared.line);
        // Under the lock, or an older value could be the one that stays.
        #[cfg(feature = "metrics")]
        after.set_gauges(&before, &self.name);
        // Wakers and subscribers may call back in.
        drop(guard);
        wakers.into_iter().for_each(Waker::wake);
        after.log_changes(&before, &self.name);
        result
    }
}

impl Shared {
    fn now(&self) -> f64 {
        self.elapsed.as_secs_f64()
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream").field("name", &self.name).finish_non_exhaustive()
    }
}
