//! The retry rules for loops that cannot take an attribute.

use std::{
    borrow::Cow,
    fmt,
    future::poll_fn,
    mem,
    pin::{Pin, pin},
    task::Poll,
};

use crate::{
    AsKey, Attempt, Classify, Decision, Effect, Feedback, KeyRef, Policy, Verdict,
    clock::{Clock, block_on},
    engine::{Failed, Run, Settings, Shared, Stamp},
    nesting::{self, Event, Inside, Kind, Mark},
};

/// One call's retry rules, for a hand-written loop: give it each failure, and it answers with a wait
/// or a stop.
///
/// It makes the same decisions and the same record as `#[retry]`, and holds at run time the rules that
/// the attribute holds at compile time: no retry of an effect without a key, and no repair unless pure.
/// An effect whose `Retrier` is dropped before it [`succeeded`](Self::succeeded) or stopped is
/// recorded as in doubt.
///
/// ```
/// use retry_runtime::{Decision, Effect, Policy, Retrier};
/// use std::io;
///
/// async fn download(mut next_chunk: impl AsyncFnMut(usize) -> io::Result<Option<u8>>) -> io::Result<Vec<u8>> {
///     // One count for the request and all its resumes.
///     let mut retrier = Retrier::new("download", Effect::Pure).policy(&Policy::new().transient(5));
///     let mut file = Vec::new();
///     loop {
///         match retrier.watch(next_chunk(file.len())).await {
///             Ok(Some(chunk)) => file.push(chunk),
///             Ok(None) => break,
///             Err(error) => {
///                 let decision = retrier.failed(&error);
///                 retrier.wait().await;
///                 if let Decision::Stop(_) = decision {
///                     return Err(error);
///                 }
///             }
///         }
///     }
///     retrier.succeeded();
///     Ok(file)
/// }
/// ```
pub struct Retrier {
    name: Cow<'static, str>,
    settings: Settings,
    key: KeyRef<'static>,
    started: Stamp,
    inside: Inside,
    inner_give_ups: Vec<Kind>,
    run: Option<Box<Run>>,
    /// False only when it is certain that no attempt is running.
    may_be_attempting: bool,
}

impl Retrier {
    /// Begins a call, with the attribute's defaults. `name` appears in its record.
    #[inline]
    #[must_use]
    pub fn new(name: impl Into<Cow<'static, str>>, effect: Effect) -> Self {
        let settings = Settings { repairable: Some(0), ..Settings::new("", effect) };
        Self {
            name: name.into(),
            started: Stamp::if_needed(&settings),
            settings,
            key: KeyRef::NONE,
            inside: Inside::default(),
            inner_give_ups: Vec::new(),
            run: None,
            may_be_attempting: true,
        }
    }

    /// Names the idempotency key that every attempt sends. An effectful call without one is not retried.
    #[must_use]
    pub fn key(mut self, key: impl AsKey) -> Self {
        self.key = key.as_key().into_owned();
        self
    }

    /// Sets counts and waits. The loop is yours, so nothing can interrupt it: `timeout` and
    /// `deadline` do not apply, and `retry_for` does.
    #[inline]
    #[must_use]
    pub fn policy(mut self, policy: &Policy) -> Self {
        self.settings = self.settings.overlay(policy);
        if self.settings.limits_total_time() {
            self.started = Stamp::if_needed(&self.settings);
        }
        self
    }

    /// Runs an attempt, or part of one, so that the nesting rules see the retried calls inside it.
    pub async fn watch<F: IntoFuture>(&mut self, attempt: F) -> F::Output {
        let mut watched = Watched { retrier: self, attempt: pin!(Some(attempt.into_future())) };
        poll_fn(|cx| {
            let attempt = watched.attempt.as_mut().as_pin_mut();
            watched.retrier.watch_blocking(|| attempt.map_or(Poll::Pending, |it| it.poll(cx)))
        })
        .await
    }

    /// [`watch`](Self::watch) for blocking code.
    pub fn watch_blocking<T>(&mut self, attempt: impl FnOnce() -> T) -> T {
        self.may_be_attempting = true;
        let _watching = Watching { retrier: self, mark: Mark::now() };
        attempt()
    }

    /// Decides on a failure. After a stop, the answer stays the same.
    pub fn failed<E: Classify + fmt::Display + ?Sized>(&mut self, error: &E) -> Decision {
        self.failed_as(&error.classify(), &error)
    }

    /// [`failed`](Self::failed), for an error that you have classified yourself.
    pub fn failed_as(&mut self, verdict: &Verdict, error: &dyn fmt::Display) -> Decision {
        let inside = mem::take(&mut self.inside);
        let inner_give_ups = &mem::take(&mut self.inner_give_ups);
        let failed = Failed {
            error,
            verdict,
            interrupted: None,
            inside,
            inner_give_ups,
            key_changed: false,
            can_keep: false,
        };
        self.attempting().failed(&failed, Shared::default()).0
    }

    /// After a retry decision, waits it out. After a stop, waits until the sinks have stored the record.
    pub async fn wait(&mut self) {
        let Some(run) = &mut self.run else { return };
        self.may_be_attempting = false;
        poll_fn(|cx| run.poll_pause(cx)).await;
        run.begin_attempt_now();
        self.may_be_attempting = true;
    }

    /// [`wait`](Self::wait) for blocking code.
    pub fn wait_blocking(&mut self) {
        if let Some(run) = &mut self.run {
            run.set_clock(Clock::Blocking);
        }
        block_on(self.wait());
    }

    /// Ends the call on a success. If it had failures, they are recorded as recovered.
    #[inline]
    pub fn succeeded(mut self) {
        Event::note_effect(self.settings.effect, self.key.is_present());
        if self.run.is_some() {
            self.attempting().succeeded();
        }
        self.may_be_attempting = false;
    }

    /// No retry after this point, like `commit!()`.
    pub fn commit(&mut self) {
        self.inside.add(Event::Commit);
        nesting::note(Event::Commit);
    }

    /// The attempt that is running or comes next, like `attempt!()`.
    #[must_use]
    pub fn attempt(&self) -> Attempt<'_> {
        Attempt::after(self.run.as_ref().and_then(|run| run.past()))
    }

    /// What the latest repairable failure said to fix, like `feedback!()`.
    #[must_use]
    pub fn feedback(&self) -> Option<&Feedback> {
        self.attempt().feedback()
    }

    /// Whether an attempt failed and its effect, or one that a retry would repeat, may have applied.
    /// The first failure that made this true is the one to report, even if a later one is a refusal.
    #[must_use]
    pub fn in_doubt(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.in_doubt())
    }

    fn attempting(&mut self) -> &mut Run {
        let run = self.run.get_or_insert_with(|| {
            Box::new(Run::attempting(self.name.clone(), &self.settings, &self.key, self.started))
        });
        run.assume_waited();
        run
    }
}

/// Reads the notes on drop, since the loop may catch a panic and ask whether to retry it.
struct Watching<'a> {
    retrier: &'a mut Retrier,
    mark: Mark,
}

impl Drop for Watching<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.mark.has_notes() {
            let give_ups = self.mark.read(&mut self.retrier.inside);
            nesting::merge(&mut self.retrier.inner_give_ups, give_ups);
        }
    }
}

/// An attempt whose drop is watched too: a timeout around it can cut off an effect in flight.
struct Watched<'a, F> {
    retrier: &'a mut Retrier,
    attempt: Pin<&'a mut Option<F>>,
}

impl<F> Drop for Watched<'_, F> {
    fn drop(&mut self) {
        self.retrier.watch_blocking(|| self.attempt.set(None));
    }
}

impl Drop for Retrier {
    #[inline]
    fn drop(&mut self) {
        if self.may_be_attempting && self.settings.effect.is_unrepeatable() {
            self.attempting();
        }
        if let Some(run) = &mut self.run {
            run.abandon();
            run.block_until_stored();
        }
    }
}

impl fmt::Debug for Retrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retrier")
            .field("name", &self.name)
            .field("attempt", &self.attempt().number())
            .finish_non_exhaustive()
    }
}
