//! Interrupts a future when its time is up or its caller cancels.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use super::{
    cancel::{CancellationToken, Cancelled},
    clock::{Clock, Instant, Timer, after},
};
use crate::model::Interrupted;

pin_project_lite::pin_project! {
    /// A future that may be interrupted. A result that is ready wins over both kinds of interruption.
    pub struct Limit<'a, F> {
        #[pin]
        future: Option<F>,
        clock: Clock,
        expiry: Option<(Instant, Interrupted)>,
        #[pin]
        timer: Option<Timer>,
        #[pin]
        cancelled: Option<Cancelled<'a>>,
    }
}

impl<'a, F> Limit<'a, F> {
    #[inline]
    pub(crate) fn new(
        future: F,
        clock: Clock,
        time: Option<(Duration, Interrupted)>,
        cancel: Option<&'a CancellationToken>,
    ) -> Self {
        let expiry = time.map(|(allowed, why)| (after(clock.now(), allowed), why));
        let cancelled = cancel.map(CancellationToken::cancelled);
        Self { future: Some(future), clock, expiry, timer: None, cancelled }
    }
}

impl<F: Future> Future for Limit<'_, F> {
    type Output = Result<F::Output, Interrupted>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let future = this.future.as_mut().as_pin_mut().expect("polled after it was interrupted");
        if let Poll::Ready(output) = future.poll(cx) {
            return Poll::Ready(Ok(output));
        }
        poll_interruption(*this.clock, *this.expiry, this.timer, this.cancelled, cx).map(
            |interrupted| {
                // Dropped within this poll, so that the call around it learns of effects that were in flight.
                this.future.set(None);
                Err(interrupted)
            },
        )
    }
}

fn poll_interruption(
    clock: Clock,
    expiry: Option<(Instant, Interrupted)>,
    mut timer: Pin<&mut Option<Timer>>,
    cancelled: Pin<&mut Option<Cancelled<'_>>>,
    cx: &mut Context<'_>,
) -> Poll<Interrupted> {
    if cancelled.as_pin_mut().is_some_and(|cancelled| cancelled.poll(cx).is_ready()) {
        return Poll::Ready(Interrupted::Cancelled);
    }
    let Some((expiry, why)) = expiry else { return Poll::Pending };
    // Only a future that has to wait pays for a timer.
    if timer.is_none() {
        timer.set(Some(clock.sleep_until(expiry)));
    }
    timer.as_pin_mut().map_or(Poll::Pending, |timer| timer.poll_unconstrained(cx)).map(|()| why)
}
