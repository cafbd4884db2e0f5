//! The generic shell that generated code drives. It holds the errors, and leaves every decision to
//! the engine. A function with only counts and delays expands to:
//!
//! ```text
//! returns::<Return>().must_be_a_result().call(settings, ())
//!     .attempts(classify, move |call| async move { body })
//!     .await
//! ```
//!
//! Any other has a loop of its own, since its options or later attempts may borrow what the body
//! borrows. It takes the same steps one by one: `enter`, `watch`, `succeeded` or `failed`, and `pause`.
//!
//! What a success needs is inlined. The rest is cold, and compiled once for each error type.

mod bounds;
mod frame;
mod futures;
mod guard;
mod plain;
mod scene;
mod store;

use std::{fmt::Display, pin::Pin};

pub use bounds::{classify, fresh, fresh_whole, interrupt, key, never, returns};
use frame::{Frame, Stage};
use futures::{Pause, Watch, WatchLimited};
use guard::Guard;
pub use guard::{Commit, EffectGuard};
pub use scene::{Admitted, Scene};
use store::Store;

use crate::{
    Interrupted, Retrying, Verdict,
    attempt::Past,
    cancel::{Cancel, CancellationToken},
    engine::Settings,
    limit::Limit,
    nesting::Mark,
    upstream::Ticket,
};

/// One call of a function with the attribute.
pub struct Call<'s, S: Store, G: Guard> {
    frame: Frame<'s, S>,
    guard: G,
}

impl<'s, S: Store, G: Guard> Call<'s, S, G> {
    #[inline(always)]
    fn new(settings: &'s Settings, guard: G) -> Self {
        Self { frame: Frame::new(settings), guard }
    }

    /// What `attempt!()` and `feedback!()` read.
    #[inline(always)]
    pub fn past(&self) -> Option<Box<Past>> {
        self.frame.past()
    }

    /// Admits a first attempt that nothing holds back. Otherwise [`enter`](Self::enter) must.
    #[inline(always)]
    pub fn try_enter(&self, scene: Scene<'_, S::Error>) -> Option<Admitted> {
        if self.frame.run().is_some() || scene.shared.cancel.is_cancelled() {
            return None;
        }
        scene
            .shared
            .upstream
            .map_or(Some(Ticket::default()), |upstream| upstream.try_enter())
            .map(Admitted)
    }

    /// [`pause`](Self::pause), for a function with `cancel` or `upstream`. It is boxed, so that its
    /// state takes no room in the function's future.
    #[cold]
    #[inline(never)]
    pub fn enter<'a>(
        &'a mut self,
        scene: Scene<'a, S::Error>,
    ) -> Pin<Box<impl Future<Output = Result<Admitted, S::Error>> + use<'a, 's, S, G>>> {
        Box::pin(self.frame.admit(scene))
    }

    #[inline(always)]
    pub fn watch<F>(&mut self, attempt: F) -> Watch<'_, 's, S, F> {
        self.guard.arm();
        Watch { frame: &mut self.frame, attempt }
    }

    #[inline(always)]
    pub fn watch_blocking<R>(&mut self, attempt: impl FnOnce() -> R) -> R {
        self.guard.arm();
        let mark = Mark::now();
        let result = attempt();
        self.frame.look_inside(mark);
        result
    }

    /// Watches an attempt under `timeout`, `deadline` and `cancel`.
    #[inline(always)]
    pub fn watch_limited<'c, F>(
        &mut self,
        settings: &Settings,
        cancel: Option<&'c CancellationToken>,
        interrupt: fn(Interrupted) -> S::Error,
        attempt: F,
    ) -> WatchLimited<'_, 's, 'c, S, F> {
        let deadline = settings
            .deadline
            .map(|deadline| (deadline.saturating_sub(self.frame.elapsed()), Interrupted::Deadline));
        let timeout = settings.timeout.map(|timeout| (timeout, Interrupted::Timeout));
        let time = deadline.into_iter().chain(timeout).min_by_key(|(allowed, _)| *allowed);
        // Cancellation lets an effect finish.
        let cancel = Cancel(cancel.filter(|_| !settings.effect.is_unrepeatable()));
        WatchLimited {
            watch: self.watch(Limit::new(attempt, settings.clock, time, cancel)),
            interrupt,
        }
    }

    /// Ends the call on a success.
    #[inline(always)]
    pub fn succeeded(&mut self, scene: Scene<'_, S::Error>) {
        self.guard.disarm();
        scene.succeeded();
        self.frame.stage = Stage::Succeeded;
    }

    /// Takes a failure, and gives back the call's error if the call is over.
    #[cold]
    #[inline(never)]
    pub fn failed(
        &mut self,
        error: S::Error,
        classify: impl Fn(&S::Error) -> Verdict,
        scene: Scene<'_, S::Error>,
        mut on_retry: impl FnMut(&S::Error, &Retrying<'_>),
    ) -> Option<S::Error>
    where
        S::Error: Display,
    {
        self.frame.failed(error, &classify, &scene, &mut on_retry)
    }

    pub fn check_hook(&self, _on_retry: impl FnMut(&S::Error, &Retrying<'_>)) {}

    /// `Ok`, as a method: once rustc has refused the return type, it says no more about the call.
    #[inline(always)]
    pub const fn ok<T>(&self, value: T) -> Result<T, S::Error> {
        Ok(value)
    }

    /// `Err`, likewise.
    #[inline(always)]
    pub const fn err<T>(&self, error: S::Error) -> Result<T, S::Error> {
        Err(error)
    }

    #[inline(always)]
    pub fn pause(&mut self) -> Pause<'_, 's, S> {
        Pause(&mut self.frame)
    }
}

impl<S: Store, G: Guard> Drop for Call<'_, S, G> {
    #[inline(always)]
    fn drop(&mut self) {
        // A run files itself when it is dropped, but a first attempt has none yet.
        if let Some(key) = self.guard.armed() {
            self.frame.attempting(key);
        }
    }
}
