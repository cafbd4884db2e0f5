//! One attempt. These are structs, because an `async fn` would store the body twice.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use pin_project_lite::pin_project;

use super::state::Stage;
use crate::{
    context::{Entered, Log},
    model::Interrupted,
    time::Limit,
};

pin_project! {
    /// A body, polled so that the calls inside it report to its call.
    pub struct InAttempt<'a, F> {
        pub(crate) log: &'a mut Option<Arc<Log>>,
        pub(crate) makes_keys: bool,
        #[pin]
        pub(crate) body: F,
    }
}

impl InAttempt<'_, ()> {
    /// Runs one poll, or the whole of a blocking body.
    #[inline(always)]
    pub(crate) fn run<T>(
        log: &mut Option<Arc<Log>>,
        makes_keys: bool,
        work: impl FnOnce() -> T,
    ) -> T {
        if let Some(log) = log {
            begin_poll(log);
        }
        let _entered = Entered::new(log, makes_keys);
        work()
    }
}

#[cold]
#[inline(never)]
fn begin_poll(log: &Log) {
    log.lock().begin_poll();
}

impl<F: Future> Future for InAttempt<'_, F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        InAttempt::run(this.log, *this.makes_keys, || this.body.poll(cx))
    }
}

pin_project! {
    /// An attempt under `timeout`, `deadline` or `cancel`.
    pub struct Limited<'a, 'c, E, F> {
        pub(super) stage: &'a mut Stage,
        pub(super) interrupt: fn(Interrupted) -> E,
        #[pin]
        pub(super) attempt: InAttempt<'a, Limit<'c, F>>,
    }
}

impl<T, E, F: Future<Output = Result<T, E>>> Future for Limited<'_, '_, E, F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.attempt.poll(cx).map(|result| {
            result.unwrap_or_else(|interrupted| {
                **this.stage = Stage::Interrupted(interrupted);
                Err((this.interrupt)(interrupted))
            })
        })
    }
}
