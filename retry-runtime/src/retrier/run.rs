//! The attribute's loop, around a closure.

use std::{error::Error, fmt::Display, future::ready};

use super::builder::{Given, Retrier};
use crate::{
    call::{Call, Live, OwnedAttempt, Race, Retrying, Step},
    context::{NumberedCommit, blocking},
    model::{Classify, Effect, Interrupted, Verdict},
    time::{Clock, block_on},
};

#[diagnostic::on_unimplemented(
    message = "`{E}` does not say which of its failures are worth a retry",
    note = "implement `Classify` for it, or give the `Retrier` a function with `.classify(..)`"
)]
pub trait Classifier<E> {
    fn verdict(&self, error: &E) -> Verdict;
    fn source(_error: &E) -> Option<&(dyn Error + 'static)> {
        None
    }
}

impl<E: Classify> Classifier<E> for () {
    fn verdict(&self, error: &E) -> Verdict {
        error.classify()
    }

    fn source(error: &E) -> Option<&(dyn Error + 'static)> {
        error.first_cause()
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

impl<'a, S: Into<Live<'a>>, C, H> Retrier<S, C, H> {
    /// Makes attempts until one succeeds or the rules say stop, as a function with the attribute does.
    /// The [guide](crate::guide::options#without-the-attribute) has an example.
    ///
    /// # Errors
    ///
    /// The one that the attribute would return.
    pub fn run<T, E, F>(
        self,
        attempt: impl FnMut(OwnedAttempt) -> F,
    ) -> impl Future<Output = Result<T, E>>
    where
        F: Future<Output = Result<T, E>>,
        E: Display + From<Interrupted>,
        C: Classifier<E>,
        H: Hook<E>,
    {
        self.drive(Clock::Async, attempt)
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
        let effect = Some(self.stepped.call.settings().effect);
        block_on(self.drive(Clock::Blocking, |own| ready(blocking(effect, || attempt(own)))))
    }

    fn drive<T, E: Display + From<Interrupted>, F: Future<Output = Result<T, E>>>(
        mut self,
        clock: Clock,
        mut attempt: impl FnMut(OwnedAttempt) -> F,
    ) -> impl Future<Output = Result<T, E>>
    where
        C: Classifier<E>,
        H: Hook<E>,
    {
        let described = self.stepped.hand_over(clock, self.limits);
        let (live, classifier, mut hook) = (self.live.into(), self.classify, self.on_retry);
        let hedge = self
            .hedge
            .filter(|_| clock == Clock::Async && described.settings.effect == Effect::Pure);
        async move {
            let (mut call, commit) =
                (Call::<_, Option<T>, Option<E>>::new(described), NumberedCommit::new());
            loop {
                if call.must_pause(live)
                    && let Some(result) = call.pause(live, Some(E::from)).await
                {
                    return result;
                }
                let (past, attempt) = (call.past(), &mut attempt);
                let own = OwnedAttempt { past, commit: commit.number };
                let result = if let Some(hedge) = hedge {
                    // Boxed, so that it takes no room in a call that is not hedged.
                    let mut race = Box::pin(Race::new(hedge));
                    loop {
                        match call
                            .race(race.as_mut(), live, Some(E::from), || commit.is_set())
                            .await
                        {
                            Step::Start => {
                                let body = call.attempt_begins(|| attempt(own.clone()));
                                call.start(race.as_mut(), live, live.cancel, body);
                            }
                            Step::Lost(error) => {
                                call.lost(
                                    race.as_mut(),
                                    error,
                                    |it| classifier.verdict(it),
                                    C::source,
                                    live,
                                );
                            }
                            Step::Ended(result) => break result,
                        }
                    }
                } else {
                    let body = async move { attempt(own).await };
                    let result = call.attempt_limited(live.cancel, body).await;
                    result.unwrap_or_else(|why| call.interrupted(why, E::from))
                };
                match result {
                    Ok(value) if call.succeeded(live) => return Ok(value),
                    Ok(value) => call.hold(value),
                    Err(error) => {
                        let live = Live { committed: commit.is_set(), ..live };
                        let classify = |error: &E| classifier.verdict(error);
                        let tell = |error: &E, retrying: &Retrying<'_>| hook.tell(error, retrying);
                        if let Some(error) =
                            call.failed(error, classify, C::source, live, Some(E::from), tell)
                        {
                            return Err(error);
                        }
                    }
                }
            }
        }
    }
}
