//! The driver's steps, for a loop that the user writes.

use std::{
    fmt::Display,
    future::poll_fn,
    pin::{Pin, pin},
    task::Poll,
};

use super::builder::Retrier;
use crate::{
    call::{Attempt, Failed, Live, Stage},
    context::{blocking, has_logs, in_attempt},
    model::{Classify, Feedback, Verdict},
    record::causes::Chain,
    rules::Decision,
    time::{Clock, block_on},
};

/// The steps of a hand-written loop: give it each failure, and it answers with a wait or a stop.
///
/// End it with [`succeeded`](Self::succeeded). If it is dropped before that or a stop, and is an effect
/// or has watched one succeed, it is recorded as in doubt.
impl Retrier {
    /// Runs an attempt, or part of one, so that the nesting rules see the retried calls inside it.
    /// An effect first waits until a store has written it down.
    pub async fn watch<F: IntoFuture>(&mut self, attempt: F) -> F::Output {
        if self.stepped.call.keeps_books() {
            Box::pin(self.stepped.call.write_down_and_wait()).await;
        }
        let mut watched = Watched { retrier: self, attempt: pin!(Some(attempt.into_future())) };
        poll_fn(|cx| {
            let Watched { retrier, attempt } = &mut watched;
            retrier.inside(true, || {
                let poll = attempt.as_mut().as_pin_mut().map_or(Poll::Pending, |it| it.poll(cx));
                if poll.is_ready() {
                    attempt.set(None);
                }
                poll
            })
        })
        .await
    }

    /// [`watch`](Self::watch) for blocking code.
    pub fn watch_blocking<T>(&mut self, attempt: impl FnOnce() -> T) -> T {
        if self.stepped.call.keeps_books() {
            block_on(self.stepped.call.write_down_and_wait());
        }
        let effect = Some(self.stepped.call.settings().effect);
        self.inside(false, || blocking(effect, attempt))
    }

    fn inside<T>(&mut self, is_poll: bool, work: impl FnOnce() -> T) -> T {
        let stepped = &mut self.stepped;
        (stepped.waiting_since, stepped.was_polled) = (None, is_poll);
        stepped.call.resume();
        in_attempt(&mut stepped.call, work)
    }

    /// Decides on a failure. After a stop, the answer stays the same.
    pub fn failed<E: Classify + Display + ?Sized>(&mut self, error: &E) -> Decision {
        self.decide(&error.classify(), Chain { error: &error, source: error.first_cause() })
    }

    /// [`failed`](Self::failed), for an error that you have classified yourself.
    pub fn failed_as(&mut self, verdict: &Verdict, error: &dyn Display) -> Decision {
        self.decide(verdict, Chain { error, source: None })
    }

    fn decide(&mut self, verdict: &Verdict, error: Chain<'_>) -> Decision {
        let stepped = &mut self.stepped;
        let failed = Failed { error, verdict, was_polled: stepped.was_polled, can_hold: false };
        stepped.waiting_since = None;
        stepped.call.resume();
        stepped.call.failed(&failed, Live { committed: stepped.commit.is_set(), ..Live::NONE }).0
    }

    /// After a retry decision, waits it out. After a stop, waits until the sinks have stored the record.
    pub async fn wait(&mut self) {
        let stepped = &mut self.stepped;
        if stepped.call.stage == Stage::Waiting {
            // A wait that is dropped and made again does not start over.
            let start = *stepped.waiting_since.get_or_insert_with(|| stepped.call.now());
            stepped.call.back_off(Some(start)).await;
            stepped.call.begin_attempt(stepped.call.now());
            stepped.waiting_since = None;
        } else if stepped.call.has_unstored() {
            stepped.call.unstored().wait().await;
        }
    }

    /// [`wait`](Self::wait) for blocking code.
    pub fn wait_blocking(&mut self) {
        self.stepped.call.described.settings.clock = Clock::Blocking;
        block_on(self.wait());
    }

    /// Ends the call on a success. If it had failures, they are recorded as recovered.
    #[inline]
    pub fn succeeded(mut self) {
        let call = &mut self.stepped.call;
        call.resume();
        // A loop need not watch its attempts, and so may not have met the logs around it.
        call.is_eventful |= has_logs();
        call.succeeded(Live::NONE);
    }

    /// No retry after this point, like `commit!()`.
    pub fn commit(&mut self) {
        self.stepped.commit.set();
    }

    /// The attempt that is running or comes next, like `attempt!()`.
    #[must_use]
    pub fn attempt(&self) -> Attempt<'_> {
        Attempt::after(self.stepped.call.past().map(AsRef::as_ref))
    }

    /// What the latest repairable failure said to fix, like `feedback!()`.
    #[must_use]
    pub fn feedback(&self) -> Option<&Feedback> {
        self.attempt().feedback()
    }

    /// Whether an attempt failed and its effect, or one inside it, may have applied.
    /// The first failure that made this true is the one to report, even if a later one is a refusal.
    #[must_use]
    pub fn in_doubt(&self) -> bool {
        self.stepped.call.in_doubt()
    }
}

/// An attempt whose drop is watched too: a timeout around it can cut off the calls inside.
struct Watched<'a, F> {
    retrier: &'a mut Retrier,
    attempt: Pin<&'a mut Option<F>>,
}

impl<F> Drop for Watched<'_, F> {
    fn drop(&mut self) {
        if self.attempt.is_some() {
            self.retrier.inside(true, || self.attempt.set(None));
        }
    }
}
