//! What hedged calls learn together: how long is slow, and how many twins they can afford.

use std::{
    borrow::Cow,
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

/// One twin for this many calls.
const CALLS_A_TWIN: u64 = 20;
/// The first calls need not wait for that.
const FIRST_TWINS: u64 = 2;
/// What a quiet spell may save up, beyond the share of the calls that are running.
const MOST_SAVED: u64 = 100;
/// An attempt that has taken this long, and this many delays, has hung. It may borrow twins, or a batch
/// whose workers all hang would never earn another.
const HUNG: (Duration, u32) = (Duration::from_secs(30), 4);
const MOST_BORROWED: u64 = 10;

const SAMPLES: usize = 256;
const FEWEST_SAMPLES: u64 = 20;
/// The delay while no attempt has ended.
const BLIND_DELAY: Duration = Duration::from_secs(30);
/// Names may be made at run time.
const MOST_FUNCTIONS: usize = 1000;

/// When a slow attempt gets a twin, for [`Retrier::hedge`](crate::Retrier::hedge).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hedge {
    /// Once it is slower than nearly all recent attempts.
    Auto,
    /// After this long.
    After(Duration),
}

impl From<Duration> for Hedge {
    fn from(delay: Duration) -> Self {
        Self::After(delay)
    }
}

/// The hedged functions of one upstream, or those with none.
pub(crate) struct Hedges(Mutex<Option<Functions>>);

type Functions = HashMap<Cow<'static, str>, Arc<Mutex<Function>>>;

impl Hedges {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    // Inline, so that only a program that hedges compiles it.
    #[inline]
    pub fn begin(&self, name: Cow<'static, str>) -> Racing {
        let mut guard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let functions = guard.get_or_insert_default();
        if functions.len() >= MOST_FUNCTIONS && !functions.contains_key(&name) {
            functions.clear();
        }
        let racing = Racing(Arc::clone(functions.entry(name).or_default()));
        drop(guard);
        let mut function = racing.lock();
        function.running += 1;
        let most = (function.twins + MOST_SAVED) * CALLS_A_TWIN + function.running;
        function.calls += u64::from(function.calls < most);
        drop(function);
        racing
    }
}

#[derive(Default)]
struct Function {
    calls: u64,
    twins: u64,
    running: u64,
    ended: u64,
    latest: VecDeque<Duration>,
    /// The usual delay, and the slowest sample.
    learned: Option<(Duration, Duration)>,
}

/// One attempt of a hedged function, with its twins.
pub(crate) struct Racing(Arc<Mutex<Function>>);

impl Racing {
    fn lock(&self) -> MutexGuard<'_, Function> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// With whether it is known well enough not to ask again sooner.
    pub fn delay(&self, hedge: Hedge) -> (Duration, bool) {
        let Hedge::After(delay) = hedge else {
            let function = self.lock();
            // The first attempts to end are the quickest of those that began.
            let is_known = function.ended >= FEWEST_SAMPLES.max(2 * function.running);
            let learned = |(usual, slowest): (_, Duration)| {
                if is_known { usual } else { slowest.saturating_mul(3) }
            };
            return (function.learned.map_or(BLIND_DELAY, learned), is_known);
        };
        (delay, true)
    }

    /// Pays for a twin, if `admit` then lets it go.
    pub fn claim<T>(
        &self,
        age: Duration,
        delay: Duration,
        admit: impl FnOnce() -> Option<T>,
    ) -> Option<T> {
        let mut function = self.lock();
        let has_hung = age >= HUNG.0.max(delay.saturating_mul(HUNG.1));
        let allowed = FIRST_TWINS.max(function.calls / CALLS_A_TWIN)
            + if has_hung { MOST_BORROWED } else { 0 };
        (function.twins < allowed).then(admit)?.inspect(|_| function.twins += 1)
    }

    /// Takes the time that the winner took.
    #[inline]
    pub fn succeeded(&self, took: Duration) {
        let function = &mut *self.lock();
        function.ended += 1;
        function.latest.truncate(SAMPLES - 1);
        function.latest.push_front(took);
        if function.ended <= FEWEST_SAMPLES || function.ended.is_multiple_of(16) {
            let mut sorted = [Duration::ZERO; SAMPLES];
            let sorted = &mut sorted[..function.latest.len()];
            sorted.iter_mut().zip(&function.latest).for_each(|(place, took)| *place = *took);
            sorted.sort_unstable();
            let at = |percent: usize| sorted[(sorted.len() - 1) * percent / 100];
            // Stragglers may reach below the 97th percentile, and steady times leave no room above the 90th.
            let usual = at(97).clamp(at(90).mul_f64(1.3), at(90).saturating_mul(2));
            function.learned = Some((usual, at(100)));
        }
    }
}

impl Drop for Racing {
    fn drop(&mut self) {
        self.lock().running -= 1;
    }
}
