//! Makes one call after another, until one gives an answer.

use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use crate::{
    call::file_late,
    context::{Aside, Candidacy, in_attempt},
    model::Interrupted,
};

/// Gives the result of the first of `calls` that works. Each is started only if it is needed.
///
/// It moves on after any failure that is not `expected`, unless the call was cancelled or has committed,
/// or it is not pure and may have applied. A call does not sit out a long wait, or try an
/// [`Upstream`](crate::Upstream) whose recent calls all failed, while there is another to make. The
/// [guide](crate::guide::models#failover) has the rest.
///
/// ```
/// use retry_runtime::{failover, retry};
/// use std::io;
///
/// #[retry(effect = "pure")]
/// async fn ask(model: &str) -> io::Result<&str> {
///     if model == "primary" { Err(io::ErrorKind::PermissionDenied.into()) } else { Ok(model) }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// assert_eq!(failover([ask("primary"), ask("spare")]).await.unwrap(), "spare");
/// # }
/// ```
///
/// # Errors
///
/// That of the call which failed last, or [`Interrupted::NoCalls`].
pub fn failover<I, F, T, E>(calls: I) -> Failover<I::IntoIter, F>
where
    I: IntoIterator<Item = F>,
    F: Future<Output = Result<T, E>>,
    E: From<Interrupted>,
{
    Failover { rest: Some(calls.into_iter()), peeked: None, started: Vec::new() }
}

/// The future of [`failover`].
// It has a name and no bounds, or rustc could not see that it is `Send` when `I` holds a closure.
#[must_use = "no call is made unless this is awaited"]
pub struct Failover<I, F> {
    rest: Option<I>,
    peeked: Option<Box<F>>,
    /// All have stepped aside, but for one at most.
    started: Vec<Candidate<F>>,
}

struct Candidate<F> {
    call: Pin<Box<F>>,
    candidacy: Candidacy,
}

impl<F> Drop for Candidate<F> {
    fn drop(&mut self) {
        self.candidacy.take_waived().iter().for_each(file_late);
    }
}

impl<I, F> Unpin for Failover<I, F> {}

impl<I: Iterator<Item = F>, F> Failover<I, F> {
    fn next(&mut self) -> Option<Box<F>> {
        let next = self.peeked.take().or_else(|| self.rest.as_mut()?.next().map(Box::new));
        if next.is_none() {
            self.rest = None;
        }
        next
    }

    /// Takes a call from the list only if the list cannot say.
    fn has_next(&mut self) -> bool {
        if self.rest.as_ref().is_some_and(|rest| rest.size_hint().0 > 0) {
            return true;
        }
        self.peeked = self.next();
        self.peeked.is_some()
    }

    /// The candidate to poll next, if those before `polled` have had their turn to wait.
    fn choose(&mut self, polled: &mut usize) -> Option<usize> {
        let asides: Vec<_> = self.started.iter().map(|it| it.candidacy.aside()).collect();
        if let Some(attempting) = asides.iter().position(Option::is_none) {
            return Some(attempting);
        }
        if let Some(call) = self.next() {
            self.started.push(Candidate { call: call.into(), candidacy: Candidacy::new() });
            return Some(asides.len());
        }
        *polled += 1;
        (*polled <= asides.len()).then(|| *polled - 1)
    }
}

impl<I, F, T, E> Future for Failover<I, F>
where
    I: Iterator<Item = F>,
    F: Future<Output = Result<T, E>>,
    E: From<Interrupted>,
{
    type Output = Result<T, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T, E>> {
        let (this, mut polled) = (self.get_mut(), 0);
        while let Some(place) = this.choose(&mut polled) {
            let has_successor = this.started.len() > 1 || this.has_next();
            let is_waiting =
                |other: &usize| this.started[*other].candidacy.aside() == Some(Aside::Waiting);
            let has_waiting_rival =
                (0..this.started.len()).filter(is_waiting).any(|other| other != place);
            let Candidate { call, candidacy } = &mut this.started[place];
            candidacy.resume(has_successor, has_waiting_rival);
            let result = match in_attempt(candidacy, || call.as_mut().poll(cx)) {
                Poll::Pending if candidacy.aside().is_none() => return Poll::Pending,
                Poll::Pending if candidacy.is_newly_aside() => {
                    polled = 0;
                    continue;
                }
                Poll::Pending => continue,
                Poll::Ready(result) => result,
            };
            if result.is_err() && has_successor && !candidacy.has_call() {
                tracing::warn!(
                    target: "retry::failover",
                    "not moving on: the failure came from no retried call, so its effect is unknown"
                );
            }
            let moves_on = result.is_err() && has_successor && candidacy.allows_another();
            // A call that passes a failure up, and cannot be moved on from, has answered for it.
            if result.is_err() && candidacy.has_call() {
                candidacy.take_waived();
            }
            if !moves_on {
                drop(this.started.remove(place));
                this.started.drain(..).for_each(|other| drop(other.candidacy.take_waived()));
                return Poll::Ready(result);
            }
            this.started.remove(place);
            polled = 0;
        }
        if this.started.is_empty() {
            Poll::Ready(Err(Interrupted::NoCalls.into()))
        } else {
            Poll::Pending
        }
    }
}

impl<I, F> fmt::Debug for Failover<I, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Failover").finish_non_exhaustive()
    }
}
