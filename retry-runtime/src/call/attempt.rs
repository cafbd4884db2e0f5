//! One attempt. It is a struct, because an `async fn` would store the body twice.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use super::state::{CallState, Describe};
use crate::context::in_attempt;

pin_project_lite::pin_project! {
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
