//! Keeps work that runs elsewhere inside the attempt that started it.

use super::{report::Running, stack::inside};
use crate::{
    record::Observers,
    time::{around_polls, skipping_waits, skips_waits},
};

/// Keeps `future` inside the current attempt, on whatever task it runs.
///
/// The attempt then knows of its effects, and `observe`, `explain` and `no_wait` reach it. It counts
/// as running from now until it ends or is dropped: an attempt that fails meanwhile is not retried,
/// and is in doubt.
///
/// The [guide](crate::guide::effects#spawned-work) has the rules.
pub fn in_this_attempt<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    let surroundings = Surroundings::current();
    around_polls(future, move |poll| surroundings.enter(poll))
}

/// [`in_this_attempt`] for a closure, such as one for a thread or `spawn_blocking`.
pub fn in_this_attempt_blocking<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let surroundings = Surroundings::current();
    move || surroundings.enter(work)
}

struct Surroundings {
    running: Running,
    observers: Observers,
    skips_waits: bool,
}

impl Surroundings {
    fn current() -> Self {
        #[cfg(feature = "middleware")]
        if super::blocking_effect().is_none() {
            super::innermost(|log| log.has_spawned = true);
        }
        let running = Running::begin(None);
        Self { running, observers: Observers::current(), skips_waits: skips_waits() }
    }

    fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let work = || self.observers.around(|| inside(&self.running.around, work));
        if self.skips_waits { skipping_waits(work) } else { work() }
    }
}
