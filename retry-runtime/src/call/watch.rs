//! An attempt, polled under the eye of its call.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use super::{frame::Frame, store::Store};

pin_project_lite::pin_project! {
    /// A struct, because an `async fn` would store the attempt twice.
    pub struct Watch<'a, S: Store, F> {
        frame: &'a mut Frame<S>,
        #[pin]
        attempt: F,
    }
}

impl<'a, S: Store, F> Watch<'a, S, F> {
    #[inline(always)]
    pub(super) const fn new(frame: &'a mut Frame<S>, attempt: F) -> Self {
        Self { frame, attempt }
    }
}

impl<S: Store, F: Future> Future for Watch<'_, S, F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.frame.watching(
            #[inline(always)]
            || this.attempt.poll(cx),
        )
    }
}
