//! A `Retrier` and its options.

use std::{borrow::Cow, fmt, time::Duration};

use super::described::{Described, Stepped};
use crate::{
    call::{Attempt, CallState, Describe, Live, Retrying, Stage},
    context::Commit,
    key::{AsKey, KeyRef},
    model::{Effect, Verdict},
    rules::{Policy, Settings},
    upstream::{Cost, Hedge, Upstream},
};

/// One call, with a name, an effect or options that are known only at run time.
///
/// It makes the same decisions and the same record as `#[retry]`, and holds at run time the rules that
/// the attribute holds at compile time: no retry of an effect without a key, and no repair unless pure.
///
/// Give it each attempt to [`run`](Self::run), or write the loop yourself around [`failed`](Self::failed).
/// Its type parameters stand for the options that only `run` can honour, and need never be written.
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
pub struct Retrier<S = (), C = (), H = ()> {
    pub(super) stepped: Stepped,
    /// The policy's `timeout` and `deadline`.
    pub(super) limits: [Option<Duration>; 2],
    pub(super) hedge: Option<Hedge>,
    pub(super) live: S,
    pub(super) classify: C,
    pub(super) on_retry: H,
}

/// A function that was given in place of the default.
pub struct Given<F>(pub(super) F);

impl From<()> for Live<'_> {
    fn from((): ()) -> Self {
        Self::default()
    }
}

impl Retrier {
    /// Begins a call, with the attribute's defaults. `name` appears in its record.
    #[inline]
    #[must_use]
    pub fn new(name: impl Into<Cow<'static, str>>, effect: Effect) -> Self {
        let settings =
            Settings { repairable: Some(0), reads_past: true, ..Settings::new("", effect) };
        let mut call = CallState::new(Described { name: name.into(), settings, key: KeyRef::NONE });
        call.stage = Stage::Attempting;
        if call.keeps_books() {
            call.write_down(false);
        }
        let stepped =
            Stepped { call, commit: Commit::new(), waiting_since: None, was_polled: true };
        Self { stepped, limits: [None; 2], hedge: None, live: (), classify: (), on_retry: () }
    }
}

impl<S, C, H> Retrier<S, C, H> {
    /// Names the idempotency key that every attempt sends. An effectful call without one is not retried.
    #[must_use]
    pub fn key(mut self, key: impl AsKey) -> Self {
        self.stepped.call.described.key = key.as_key().into_owned();
        self.stepped.call.rekey();
        self
    }

    /// Sets counts, waits and time limits. Only [`run`](Self::run) can interrupt an attempt, so in a
    /// loop of your own `timeout` and `deadline` do not apply, and `retry_for` does.
    #[inline]
    #[must_use]
    pub fn policy(mut self, policy: &Policy) -> Self {
        let call = &mut self.stepped.call;
        call.described.settings = call.settings().overlay(policy);
        if call.settings().limits_total_time() {
            call.restart_clock();
        }
        self.limits = [policy.timeout.or(self.limits[0]), policy.deadline.or(self.limits[1])];
        self
    }

    /// Returns the first failure if all were transient, like `report = "first"`.
    #[must_use]
    pub const fn report_first(mut self) -> Self {
        self.stepped.call.described.settings.report_first = true;
        self
    }

    /// Retries what an inner call has given up on, like `nested = "retry"`.
    #[must_use]
    pub const fn retry_nested(mut self) -> Self {
        self.stepped.call.described.settings.retry_nested = true;
        self
    }

    /// Shares `upstream` with other calls.
    #[must_use]
    pub fn upstream<'a>(self, upstream: &'a Upstream) -> Retrier<Live<'a>, C, H>
    where
        S: Into<Live<'a>>,
    {
        self.map(|live, c, h| (Live { upstream: Some(upstream), ..live.into() }, c, h))
    }

    /// The call's weight against its upstream's limit, such as its tokens, like `cost = ..`.
    #[must_use]
    pub fn cost<'a>(self, cost: impl Cost) -> Retrier<Live<'a>, C, H>
    where
        S: Into<Live<'a>>,
    {
        self.map(|live, c, h| (Live { cost: Some(cost.cost()), ..live.into() }, c, h))
    }

    /// Starts a twin beside a slow attempt, like `hedge = ..`. It takes a `Duration` or [`Hedge::Auto`],
    /// and applies only to a pure call's [`run`](Self::run).
    #[must_use]
    pub fn hedge<'a>(mut self, hedge: impl Into<Hedge>) -> Retrier<Live<'a>, C, H>
    where
        S: Into<Live<'a>>,
    {
        self.hedge = Some(hedge.into());
        self.map(|live, c, h| (live.into(), c, h))
    }

    /// Ends the call once `token` is cancelled, like `cancel = token`.
    #[cfg(feature = "cancel")]
    #[must_use]
    pub fn cancel<'a>(self, token: &'a crate::time::CancellationToken) -> Retrier<Live<'a>, C, H>
    where
        S: Into<Live<'a>>,
    {
        self.map(|live, c, h| (Live { cancel: Some(token), ..live.into() }, c, h))
    }

    /// Takes verdicts from `classify`, in place of [`Classify`](trait@crate::Classify).
    #[must_use]
    pub fn classify<E, F: Fn(&E) -> Verdict>(self, classify: F) -> Retrier<S, Given<F>, H> {
        self.map(|live, _, on_retry| (live, Given(classify), on_retry))
    }

    /// Calls `hook` before each retry.
    #[must_use]
    pub fn on_retry<E, F: FnMut(&E, &Retrying<'_>)>(self, hook: F) -> Retrier<S, C, Given<F>> {
        self.map(|live, classify, _| (live, classify, Given(hook)))
    }

    fn map<S2, C2, H2>(self, change: impl FnOnce(S, C, H) -> (S2, C2, H2)) -> Retrier<S2, C2, H2> {
        let (live, classify, on_retry) = change(self.live, self.classify, self.on_retry);
        Retrier {
            stepped: self.stepped,
            limits: self.limits,
            hedge: self.hedge,
            live,
            classify,
            on_retry,
        }
    }
}

impl<S, C, H> fmt::Debug for Retrier<S, C, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = &self.stepped.call;
        f.debug_struct("Retrier")
            .field("name", &call.described.name())
            .field("attempt", &Attempt::after(call.past().map(AsRef::as_ref)).number())
            .finish_non_exhaustive()
    }
}
