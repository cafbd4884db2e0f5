//! What generated code awaits. These are structs, because an `async fn` would store an attempt twice.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use pin_project_lite::pin_project;

use super::{
    frame::{Frame, Stage},
    store::Store,
};
use crate::{Interrupted, limit::Limit, nesting::Mark};

pin_project! {
    /// An attempt, polled under the eye of its call.
    pub struct Watch<'a, 's, S: Store, F> {
        pub(super) frame: &'a mut Frame<'s, S>,
        #[pin]
        pub(super) attempt: F,
    }
}

impl<T, E, S: Store, F: Future<Output = Result<T, E>>> Future for Watch<'_, '_, S, F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let mark = Mark::now();
        let poll = this.attempt.poll(cx);
        if !matches!(poll, Poll::Ready(Ok(_))) {
            this.frame.look_inside(mark);
        }
        poll
    }
}

pin_project! {
    /// An attempt under `timeout`, `deadline` or `cancel`.
    pub struct WatchLimited<'a, 's, 'c, S: Store, F> {
        #[pin]
        pub(super) watch: Watch<'a, 's, S, Limit<'c, F>>,
        pub(super) interrupt: fn(Interrupted) -> S::Error,
    }
}

impl<T, S: Store, F: Future<Output = Result<T, S::Error>>> Future
    for WatchLimited<'_, '_, '_, S, F>
{
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let watch = this.watch.project();
        let mark = Mark::now();
        let poll = watch.attempt.poll(cx).map(|result| {
            result.unwrap_or_else(|interrupted| {
                watch.frame.stage = Stage::Interrupted(interrupted);
                Err((this.interrupt)(interrupted))
            })
        });
        watch.frame.look_inside(mark);
        poll
    }
}

/// The wait after a failure. It gives the call's error if there is to be no other attempt.
pub struct Pause<'a, 's, S: Store>(pub(super) &'a mut Frame<'s, S>);

impl<S: Store> Future for Pause<'_, '_, S> {
    type Output = Option<S::Error>;

    #[cold]
    #[inline(never)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll_pause(cx)
    }
}

impl<S: Store> Pause<'_, '_, S> {
    /// For a function whose retries are off, and so whose call has ended.
    pub async fn last(self) -> S::Error {
        self.await.expect("with retries off, the first failure ends the call")
    }
}
