//! One attempt. These are structs, because an `async fn` would store the body twice.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use pin_project_lite::pin_project;

use super::state::{CallState, Describe, Stage};
use crate::{
    context::{KeyMaker, in_attempt},
    model::Interrupted,
    time::Limit,
};

pin_project! {
    /// A body, polled so that the calls inside it report to its call.
    pub struct InAttempt<'a, D: Describe, F> {
        pub(super) call: &'a mut CallState<D>,
        #[pin]
        pub(super) body: F,
    }
}

impl<D: Describe, F: Future> Future for InAttempt<'_, D, F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        in_attempt(*this.call, || this.body.poll(cx))
    }
}

pin_project! {
    /// An attempt under `timeout`, `deadline` or `cancel`.
    pub struct Limited<'a, 'c, D: Describe, E, F> {
        pub(super) interrupt: fn(Interrupted) -> E,
        #[pin]
        pub(super) attempt: InAttempt<'a, D, Limit<'c, F>>,
    }
}

impl<D: Describe, T, E, F: Future<Output = Result<T, E>>> Future for Limited<'_, '_, D, E, F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        this.attempt.as_mut().poll(cx).map(|result| {
            result.unwrap_or_else(|interrupted| {
                this.attempt.project().call.stage = Stage::Interrupted(interrupted);
                Err((this.interrupt)(interrupted))
            })
        })
    }
}

pin_project! {
    /// A body that names a maker of random ids, and so may give its effects new keys each time.
    pub struct MakesKeys<F> {
        #[pin]
        body: F,
    }
}

pub const fn makes_keys<F>(body: F) -> MakesKeys<F> {
    MakesKeys { body }
}

pub fn makes_keys_blocking<T>(body: impl FnOnce() -> T) -> impl FnOnce() -> T {
    || KeyMaker::around(body)
}

impl<F: Future> Future for MakesKeys<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        KeyMaker::around(|| self.project().body.poll(cx))
    }
}
