//! The whole call of a plain function, as one future. The function then has no loop and a single
//! `await`, which makes it smaller and quicker, both to run and to compile.

use std::{
    fmt::Display,
    pin::Pin,
    task::{Context, Poll},
};

use super::{
    Call, Scene,
    frame::{Frame, Stage},
    store::Store,
};
use crate::{Verdict, nesting::Mark};

pin_project_lite::pin_project! {
    pub struct Attempts<'s, S: Store, C, M, F> {
        #[pin]
        attempt: F,
        call: Call<'s, S, ()>,
        classify: C,
        make_attempt: M,
    }
}

impl<'s, S: Store> Call<'s, S, ()> {
    #[inline(always)]
    pub fn attempts<C, M, F>(self, classify: C, mut make_attempt: M) -> Attempts<'s, S, C, M, F>
    where
        C: Fn(&S::Error) -> Verdict,
        M: FnMut(&Frame<'s, S>) -> F,
    {
        Attempts { attempt: make_attempt(&self.frame), call: self, classify, make_attempt }
    }
}

impl<'s, T, S, C, M, F> Future for Attempts<'s, S, C, M, F>
where
    S: Store<Error: Display>,
    C: Fn(&S::Error) -> Verdict + Copy,
    M: FnMut(&Frame<'s, S>) -> F,
    F: Future<Output = Result<T, S::Error>>,
{
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        let frame = &mut this.call.frame;
        let (mark, mut error) = (Mark::now(), None);
        if frame.stage != Stage::Pausing {
            match this.attempt.as_mut().poll(cx) {
                Poll::Ready(Ok(value)) => {
                    frame.stage = Stage::Succeeded;
                    return Poll::Ready(Ok(value));
                }
                Poll::Pending if !mark.has_notes() => return Poll::Pending,
                Poll::Pending => {}
                Poll::Ready(Err(failure)) => error = Some(failure),
            }
        }
        match poll_slowly(frame, mark, error, *this.classify, cx) {
            Poll::Ready(Some(error)) => return Poll::Ready(Err(error)),
            Poll::Ready(None) => this.attempt.set((this.make_attempt)(frame)),
            Poll::Pending => {}
        }
        Poll::Pending
    }
}

/// Takes the notes since `mark` and the attempt's `error`, and pauses if there was one. When the next
/// attempt is due it wakes the task, since a loop back to that attempt would slow every first one.
#[cold]
#[inline(never)]
fn poll_slowly<S: Store<Error: Display>>(
    frame: &mut Frame<'_, S>,
    mark: Mark,
    error: Option<S::Error>,
    classify: impl Fn(&S::Error) -> Verdict,
    cx: &mut Context<'_>,
) -> Poll<Option<S::Error>> {
    frame.look_inside(mark);
    let scene = Scene::new(frame.settings);
    match error.and_then(|error| frame.failed(error, &classify, &scene, &mut |_, _| {})) {
        Some(error) => return Poll::Ready(Some(error)),
        None if frame.stage != Stage::Pausing => return Poll::Pending,
        None => {}
    }
    let poll = frame.poll_pause(cx);
    if matches!(poll, Poll::Ready(None)) {
        cx.waker().wake_by_ref();
    }
    poll
}
