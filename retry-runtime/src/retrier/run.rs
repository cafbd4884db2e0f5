//! The attribute's loop, around a closure.

use std::{fmt::Display, mem};

use super::{
    builder::{Given, Retrier},
    described::Described,
};
use crate::{
    call::{Call, Live, OwnedAttempt, Retrying, Shared, Stage},
    key::KeyRef,
    model::{Classify, Interrupted, Verdict},
    rules::Settings,
    time::{Clock, block_on},
};

#[diagnostic::on_unimplemented(
    message = "`{E}` does not say which of its failures are worth a retry",
    note = "implement `Classify` for it, or give the `Retrier` a function with `.classify(..)`"
)]
pub trait Classifier<E> {
    fn verdict(&self, error: &E) -> Verdict;
}

impl<E: Classify> Classifier<E> for () {
    fn verdict(&self, error: &E) -> Verdict {
        error.classify()
    }
}

impl<E, F: Fn(&E) -> Verdict> Classifier<E> for Given<F> {
    fn verdict(&self, error: &E) -> Verdict {
        self.0(error)
    }
}

pub trait Hook<E> {
    fn tell(&mut self, _error: &E, _retrying: &Retrying<'_>) {}
}

impl<E> Hook<E> for () {}

impl<E, F: FnMut(&E, &Retrying<'_>)> Hook<E> for Given<F> {
    fn tell(&mut self, error: &E, retrying: &Retrying<'_>) {
        self.0(error, retrying);
    }
}

impl<'a, S: Into<Shared<'a>>, C, H> Retrier<S, C, H> {
    /// Makes attempts until one succeeds or the rules say stop, as a function with the attribute does.
    ///
    /// ```
    /// use retry_runtime::{Effect, Policy, Retrier};
    /// use std::{io, time::Duration};
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
    /// let policy = Policy::new().timeout(Duration::from_secs(5));
    /// let answer = Retrier::new("search", Effect::Pure).policy(&policy).run(|attempt| async move {
    ///     if attempt.number() == 1 {
    ///         std::future::pending::<()>().await;
    ///     }
    ///     io::Result::Ok(attempt.number())
    /// });
    /// assert_eq!(answer.await.unwrap(), 2);
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// The one that the attribute would return.
    pub fn run<T, E, F>(
        self,
        mut attempt: impl FnMut(OwnedAttempt) -> F,
    ) -> impl Future<Output = Result<T, E>>
    where
        F: Future<Output = Result<T, E>>,
        E: Display + From<Interrupted>,
        C: Classifier<E>,
        H: Hook<E>,
    {
        let (mut call, shared, classify, mut hook) = self.into_parts(Clock::Async);
        async move {
            call.state.restart_clock();
            let live = || Live::sharing(shared).interrupt(E::from);
            loop {
                if call.must_pause(live())
                    && let Some(result) = call.pause(live()).await
                {
                    return result;
                }
                let (own, attempt) = (OwnedAttempt(call.past()), &mut attempt);
                let body = async move { attempt(own).await };
                let result = call.attempt_limited(shared.cancel, E::from, body).await;
                if let Some(result) = settle(&mut call, result, live, &classify, &mut hook) {
                    return result;
                }
            }
        }
    }

    /// [`run`](Self::run) for blocking code. A thread cannot be interrupted, so `timeout` does not
    /// apply, and a `deadline` or a cancellation only keeps further attempts from starting.
    ///
    /// # Errors
    ///
    /// The one that the attribute would return.
    pub fn run_blocking<T, E>(
        self,
        mut attempt: impl FnMut(OwnedAttempt) -> Result<T, E>,
    ) -> Result<T, E>
    where
        E: Display + From<Interrupted>,
        C: Classifier<E>,
        H: Hook<E>,
    {
        let (mut call, shared, classify, mut hook) = self.into_parts(Clock::Blocking);
        let live = || Live::sharing(shared).interrupt(E::from);
        loop {
            if call.must_pause(live())
                && let Some(result) = block_on(call.pause(live()))
            {
                return result;
            }
            let own = OwnedAttempt(call.past());
            let result = call.attempt_blocking(|| attempt(own));
            if let Some(result) = settle(&mut call, result, live, &classify, &mut hook) {
                return result;
            }
        }
    }

    fn into_parts<T, E>(mut self, clock: Clock) -> (Run<T, E>, Shared<'a>, C, H) {
        let (steps, [timeout, deadline]) = (&mut self.stepped, self.limits);
        // The steps end here, with nothing attempted unless one of them was taken.
        if steps.call.stage == Stage::Attempting && steps.call.past().is_none() {
            steps.call.stage = Stage::Waiting;
        }
        steps.call.abandon();
        let Described { name, settings, key } = &mut steps.call.described;
        let call = Call::new(Described {
            name: mem::take(name),
            settings: Settings { clock, timeout, deadline, ..*settings },
            key: mem::replace(key, KeyRef::NONE),
        });
        (call, self.shared.into(), self.classify, self.on_retry)
    }
}

type Run<T, E> = Call<Described, Option<T>, Option<E>>;

fn settle<'a, T, E: Display>(
    call: &mut Run<T, E>,
    result: Result<T, E>,
    live: impl Fn() -> Live<'a, E>,
    classify: &impl Classifier<E>,
    hook: &mut impl Hook<E>,
) -> Option<Result<T, E>> {
    match result {
        Ok(value) if call.succeeded(live()) => Some(Ok(value)),
        Ok(value) => {
            call.hold(value);
            None
        }
        Err(error) => {
            let on_retry = |error: &E, retrying: &Retrying<'_>| hook.tell(error, retrying);
            call.failed(error, |error| classify.verdict(error), live(), on_retry).map(Err)
        }
    }
}
