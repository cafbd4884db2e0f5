//! The upstream that calls hold: a lock around the state and the line, and the ways past that lock.

use std::{
    borrow::Cow,
    fmt,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    task::Waker,
    time::Duration,
};

use super::{
    caller::{Caller, Ticket},
    health::Health,
    hedges::Hedges,
    line::Line,
    standing::Standing,
    state::{State, WaitingFor},
    stated::is_low,
    telemetry::Snapshot,
};
use crate::{
    model::{Allowances, Class, Outcome, Verdict},
    time::{Clock, Instant},
};

/// What calls to one service learn together, so that its trouble makes them wait rather than fail.
///
/// - **A limit** is found and kept to, whether the service answers 429 or 503.
/// - **An outage** holds all calls back, while one at a time probes.
/// - **Failures at random, and bad requests,** hold back no other call.
///
/// While the service is healthy, a call takes no lock and reads no clock. The
/// [guide](crate::guide::batches) has the rest.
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
    /// How many attempts have started.
    pub(super) sent: AtomicU64,
    /// Whether an attempt may start, and whether one may succeed, without the lock.
    is_open: AtomicBool,
    is_calm: AtomicBool,
    /// Successes that a budget or a breaker has not heard of, if there is one.
    successes: Option<AtomicU32>,
    pub(crate) health: Health,
    pub(crate) hedges: Hedges,
    locked: Mutex<Locked>,
}

pub(super) struct Locked {
    pub state: State,
    pub line: Line,
    /// The state's time. It never runs backwards, even if callers' clocks disagree.
    pub now: f64,
    elapsed: Duration,
    last_reading: Option<Instant>,
}

impl Upstream {
    pub(super) const fn with_state(name: &'static str, state: State, is_open: bool) -> Self {
        let counts = state.budget.is_some() || state.breaker.is_on();
        let line = Line::new();
        Self {
            name: Cow::Borrowed(name),
            sent: AtomicU64::new(0),
            is_open: AtomicBool::new(is_open),
            is_calm: AtomicBool::new(is_open),
            successes: if counts { Some(AtomicU32::new(0)) } else { None },
            health: Health::new(),
            hedges: Hedges::new(),
            locked: Mutex::new(Locked {
                state,
                line,
                now: 0.0,
                elapsed: Duration::ZERO,
                last_reading: None,
            }),
        }
    }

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

    /// What holds calls back now, if anything does. It suits a progress bar.
    #[must_use]
    pub fn waiting_for(&self) -> Option<WaitingFor> {
        let locked = self.lock();
        locked.line.waiting_for(&locked.state, locked.now)
    }

    /// Gives an attempt its serial, if nothing holds it back. Otherwise call `enter`.
    #[inline]
    pub(crate) fn try_enter(&self) -> Option<u32> {
        self.is_open.load(Relaxed).then(|| (self.sent.fetch_add(1, Relaxed) + 1) as u32)
    }

    /// About how long a call would wait in line, or `None` in a hold.
    pub(crate) fn wait_in_line(&self, clock: Clock, cost: Option<f32>) -> Option<Duration> {
        if self.is_open.load(Relaxed) {
            return Some(Duration::ZERO);
        }
        self.update(clock, |Locked { state, line, now, .. }| {
            let wait = Duration::try_from_secs_f64(line.wait(state, cost.map(f64::from), *now));
            state.hold.is_none().then(|| wait.unwrap_or(Duration::MAX))
        })
    }

    #[inline]
    pub(crate) fn succeeded(&self, clock: Clock, ticket: impl FnOnce() -> Ticket) {
        self.health.answered();
        if !self.is_calm.load(Relaxed) {
            let ticket = ticket();
            self.update(clock, |locked| locked.state.succeeded(ticket, locked.now));
        } else if let Some(successes) = &self.successes {
            // Once it is large the count is only read, and so never wraps.
            successes.fetch_add((successes.load(Relaxed) < u32::MAX / 2).into(), Relaxed);
        }
    }

    /// Takes the rate-limit headers of an attempt's response. Those that show plenty need no lock.
    pub(crate) fn read(&self, clock: Clock, ticket: Ticket, allowances: Allowances) {
        // With the next attempt, since a heavy one can take an allowance from plenty to spent.
        let since = 1.0 + f64::from((self.sent.load(Relaxed) as u32).wrapping_sub(ticket.serial));
        let is_low = allowances.requests.is_some_and(|requests| is_low(requests, since))
            || (allowances.tokens)
                .is_some_and(|it| is_low(it, since * f64::from(ticket.cost.unwrap_or(1.0))));
        if is_low || !self.is_calm.load(Relaxed) {
            self.update(clock, |locked| locked.state.read(ticket, allowances, locked.now));
        }
    }

    /// Reports a failed attempt of any class, and gives the call's new standing.
    pub(crate) fn failed(
        &self,
        ticket: Ticket,
        verdict: &Verdict,
        hint: Duration,
        caller: &Caller,
    ) -> Standing {
        if verdict.class() != Class::Transient && self.is_calm.load(Relaxed) {
            return Standing::default();
        }
        self.update(caller.clock, |locked| {
            locked.state.failed(ticket, verdict, hint, caller, locked.now)
        })
    }

    /// Asked after `failed`, when the call's own rules allow a transient retry.
    pub(crate) fn objection_to_retry(&self, hint: Duration, caller: &Caller) -> Option<Outcome> {
        self.update(caller.clock, |locked| {
            locked.state.objection_to_retry(hint, caller, locked.now)
        })
    }

    fn lock(&self) -> MutexGuard<'_, Locked> {
        self.locked.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Applies `change` at the present time, then wakes whom it concerns and publishes the result.
    #[inline(never)]
    pub(super) fn update<T>(&self, clock: Clock, change: impl FnOnce(&mut Locked) -> T) -> T {
        let mut guard = self.lock();
        let locked = &mut *guard;
        let reading = clock.now();
        if let Some(last) = locked.last_reading.replace(reading) {
            locked.elapsed = locked.elapsed.saturating_add(reading.saturating_duration_since(last));
        }
        locked.now = locked.elapsed.as_secs_f64();
        let before = Snapshot::of(&locked.state, &locked.line);
        locked.state.latest = self.sent.load(Relaxed);
        locked.state.credit(self.successes.as_ref().map_or(0, |count| count.swap(0, Relaxed)));
        locked.state.pass_time(locked.now);

        let result = change(locked);

        let Locked { state, line, now, .. } = locked;
        let wakers = line.take_wakers(state, *now);
        self.is_open.store(line.len() == 0 && state.is_open(*now), Relaxed);
        self.is_calm.store(line.len() == 0 && state.is_calm(*now), Relaxed);
        let after = Snapshot::of(state, line);
        // Under the lock, or an older value could be the one that stays.
        #[cfg(any(feature = "metrics", feature = "metrics024"))]
        after.set_gauges(&before, &self.name);
        // Wakers and subscribers may call back in.
        drop(guard);
        wakers.into_iter().for_each(Waker::wake);
        after.log_changes(&before, &self.name);
        result
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream").field("name", &self.name).finish_non_exhaustive()
    }
}
