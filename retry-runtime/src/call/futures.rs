//! What generated code awaits. These are structs, because an `async fn` would store an attempt twice.

use std::{
    fmt::Display,
    pin::Pin,
    task::{Context, Poll},
};

use pin_project_lite::pin_project;

use super::{Scene, frame::Frame, store::Store};
use crate::{Interrupted, Verdict, limit::Limit, nesting::Mark};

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
                watch.frame.basics().interrupted = Some(interrupted);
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
        self.0.trouble().poll_pause(cx)
    }
}

impl<S: Store> Pause<'_, '_, S> {
    /// For a function whose retries are off, and so whose call has ended.
    pub async fn last(self) -> S::Error {
        self.await.expect("with retries off, the first failure ends the call")
    }
}

pin_project! {
    /// A [`Watch`] and its [`Pause`] in one `await`, which halves the code of a plain function. It
    /// gives the call's result, or `None` once the next attempt is due.
    pub struct Round<'a, 's, S: Store, F, C> {
        pub(super) frame: &'a mut Frame<'s, S>,
        #[pin]
        pub(super) attempt: F,
        pub(super) classify: C,
    }
}

impl<T, S, F, C> Future for Round<'_, '_, S, F, C>
where
    S: Store<Error: Display>,
    F: Future<Output = Result<T, S::Error>>,
    C: Fn(&S::Error) -> Verdict + Copy,
{
    type Output = Option<F::Output>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let mark = Mark::now();
        let error = if this.frame.troubled().is_some_and(|trouble| trouble.is_pausing) {
            None
        } else {
            match this.attempt.poll(cx) {
                Poll::Ready(Ok(value)) => {
                    this.frame.succeeded();
                    return Poll::Ready(Some(Ok(value)));
                }
                Poll::Ready(Err(error)) => Some(error),
                Poll::Pending => {
                    this.frame.look_inside(mark);
                    return Poll::Pending;
                }
            }
        };
        after_failure(this.frame, error, mark, *this.classify, cx).map(|error| error.map(Err))
    }
}

/// Takes `error`, if it is new, and pauses.
#[cold]
#[inline(never)]
fn after_failure<S: Store<Error: Display>>(
    frame: &mut Frame<'_, S>,
    error: Option<S::Error>,
    mark: Mark,
    classify: impl Fn(&S::Error) -> Verdict,
    cx: &mut Context<'_>,
) -> Poll<Option<S::Error>> {
    frame.look_inside(mark);
    let trouble = frame.trouble();
    let scene = Scene::new(trouble.basics.settings);
    match error.and_then(|error| trouble.failed(error, &classify, &scene, &mut |_, _| {})) {
        Some(error) => Poll::Ready(Some(error)),
        None => trouble.poll_pause(cx),
    }
}
