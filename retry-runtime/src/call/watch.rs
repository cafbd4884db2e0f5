//! An attempt, polled under the eye of its call.
//!
//! These are structs, because an `async fn` would store the attempt twice.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use pin_project_lite::pin_project;

use super::{frame::Frame, store::Store};
use crate::{Interrupted, limit::Limit, nesting::Mark};

pin_project! {
    pub struct Watch<'a, S: Store, F> {
        pub(super) frame: &'a mut Frame<S>,
        #[pin]
        pub(super) attempt: F,
    }
}

impl<T, E, S: Store, F: Future<Output = Result<T, E>>> Future for Watch<'_, S, F> {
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
    pub struct WatchLimited<'a, 'c, S: Store, F> {
        #[pin]
        pub(super) watch: Watch<'a, S, Limit<'c, F>>,
        pub(super) interrupt: fn(Interrupted) -> S::Error,
    }
}

impl<T, S: Store, F: Future<Output = Result<T, S::Error>>> Future for WatchLimited<'_, '_, S, F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let watch = this.watch.project();
        let mark = Mark::now();
        let poll = watch.attempt.poll(cx).map(|result| {
            result.unwrap_or_else(|interrupted| {
                watch.frame.interrupted = Some(interrupted);
                Err((this.interrupt)(interrupted))
            })
        });
        watch.frame.look_inside(mark);
        poll
    }
}
