//! The generic shell that generated code drives. It holds the errors and leaves every decision to
//! the engine. An expansion has this shape:
//!
//! ```text
//! let mut call = probe::<Return>().call(settings, guard);
//! loop {
//!     {
//!         let result = call.watch(async move { body }).await;
//!         if let Some(result) = call.settle(result, settings, classify) { return result; }
//!     }
//!     if let Some(error) = call.pause().await { return Err(error); }
//! }
//! ```
//!
//! What a success needs is inlined. The rest is cold, and compiled once for each error type.

mod bounds;
mod frame;
mod guard;
mod scene;
mod store;
mod watch;

use std::{fmt::Display, pin::Pin};

pub use bounds::{classify, fresh, interrupt, key, never};
use frame::Frame;
pub use frame::Pause;
use guard::Guard;
pub use guard::{Commit, EffectGuard};
pub use scene::{Admitted, Scene};
use store::Store;
pub use store::probe;
use watch::{Watch, WatchLimited};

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
pub struct Call<S: Store, G: Guard> {
    frame: Frame<S>,
    guard: G,
}

impl<S: Store, G: Guard> Call<S, G> {
    #[inline(always)]
    fn new(settings: &Settings, guard: G) -> Self {
        Self { frame: Frame::new(settings), guard }
    }

    /// What `attempt!()` and `feedback!()` read.
    #[inline(always)]
    pub fn past(&self) -> Option<Box<Past>> {
        self.frame.run()?.past().map(Past::boxed)
    }

    #[inline(always)]
    pub fn watch<F>(&mut self, attempt: F) -> Watch<'_, S, F> {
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
    pub fn watch_limited<'a, F>(
        &mut self,
        settings: &Settings,
        cancel: Option<&'a CancellationToken>,
        interrupt: fn(Interrupted) -> S::Error,
        attempt: F,
    ) -> WatchLimited<'_, 'a, S, F> {
        let deadline = settings.deadline.map(|deadline| {
            (deadline.saturating_sub(self.frame.elapsed(settings)), Interrupted::Deadline)
        });
        let timeout = settings.timeout.map(|timeout| (timeout, Interrupted::Timeout));
        let time = deadline.into_iter().chain(timeout).min_by_key(|(allowed, _)| *allowed);
        // Cancellation lets an effect finish.
        let cancel = Cancel(cancel.filter(|_| !settings.effect.is_unrepeatable()));
        WatchLimited { watch: self.watch(Limit::new(attempt, settings.clock, time, cancel)), interrupt }
    }

    /// Takes an attempt's result, and gives back the call's if it is over.
    #[inline(always)]
    pub fn settle<T>(
        &mut self,
        result: Result<T, S::Error>,
        settings: &Settings,
        classify: fn(&S::Error) -> Verdict,
    ) -> Option<Result<T, S::Error>>
    where
        S::Error: Display,
    {
        match result {
            Ok(_) => {
                self.frame.succeeded();
                Some(result)
            }
            Err(error) => self.frame.failed_plainly(error, settings, classify).map(Err),
        }
    }

    /// [`settle`](Self::settle), for a function that uses more than counts and delays.
    #[inline(always)]
    pub fn settle_in<T>(
        &mut self,
        result: Result<T, S::Error>,
        scene: Scene<'_, S::Error>,
        mut on_retry: impl FnMut(&S::Error, &Retrying<'_>),
    ) -> Option<Result<T, S::Error>>
    where
        S::Error: Display,
    {
        match result {
            Ok(_) => {
                self.guard.disarm();
                scene.succeeded();
                self.frame.succeeded();
                Some(result)
            }
            // A copy, so that a success need not build the scene in memory.
            Err(error) => self.frame.failed(error, &{ scene }, &mut on_retry).map(Err),
        }
    }

    /// Waits until the next attempt is due. Gives the call's error if there is to be none.
    #[inline(always)]
    pub fn pause(&mut self) -> Pause<'_, S> {
        Pause(&mut self.frame)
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
    #[inline(always)]
    pub fn enter<'a>(
        &'a mut self,
        scene: Scene<'a, S::Error>,
    ) -> Pin<Box<impl Future<Output = Result<Admitted, S::Error>> + use<'a, S, G>>> {
        self.frame.enter(scene)
    }
}

impl<S: Store, G: Guard> Drop for Call<S, G> {
    #[inline(always)]
    fn drop(&mut self) {
        // A run files itself when it is dropped, but a first attempt has none yet.
        if let Some((settings, key)) = self.guard.armed() {
            self.frame.ensure_run(settings, key);
        }
    }
}
