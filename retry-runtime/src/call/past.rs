//! What a body and its `on_retry` hook may know of the attempts so far.

use std::{sync::Arc, time::Duration};

use crate::{
    context::NumberedCommit,
    model::{Feedback, Verdict},
};

/// The failures before the current attempt.
#[derive(Debug)]
pub struct Past {
    attempts: u32,
    previous: Verdict,
    feedback: Option<Arc<Feedback>>,
}

impl Past {
    pub(super) fn new(attempts: u32, verdict: &Verdict, earlier: Option<&Self>) -> Self {
        // Feedback survives the transient failures between two repairs.
        let feedback = verdict.shared_feedback().or_else(|| earlier?.feedback.as_ref()).cloned();
        Self { attempts, previous: verdict.clone(), feedback }
    }
}

/// The current attempt, from `attempt!()`.
///
/// ```
/// use retry_runtime::{Invalid, retry};
///
/// #[retry(repairable = 1, effect = "pure")]
/// fn answer() -> Result<&'static str, Invalid> {
///     let model = if attempt!().number() == 1 { "cheap" } else { "strong" };
///     if model == "cheap" { Err(Invalid::new("too vague")) } else { Ok(model) }
/// }
/// assert_eq!(answer().unwrap(), "strong");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Attempt<'a>(Option<&'a Past>);

impl<'a> Attempt<'a> {
    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub const fn after(past: Option<&'a Past>) -> Self {
        Self(past)
    }

    /// The attempt's number, from 1.
    #[inline]
    #[must_use]
    pub fn number(self) -> u32 {
        self.0.map_or(1, |past| past.attempts + 1)
    }

    /// The verdict on the attempt before this one.
    #[inline]
    #[must_use]
    pub fn previous(self) -> Option<&'a Verdict> {
        self.0.map(|past| &past.previous)
    }

    /// What the latest repairable failure said to fix. `feedback!()` is short for this.
    #[inline]
    #[must_use]
    pub fn feedback(self) -> Option<&'a Feedback> {
        self.0?.feedback.as_deref()
    }
}

/// The current attempt, as [`Retrier::run`](crate::Retrier::run) hands it over. It borrows nothing.
#[derive(Clone, Debug)]
pub struct OwnedAttempt {
    pub(crate) past: Option<Arc<Past>>,
    pub(crate) commit: u64,
}

impl OwnedAttempt {
    /// The attempt's number, from 1.
    #[must_use]
    pub fn number(&self) -> u32 {
        Attempt(self.past.as_deref()).number()
    }

    /// The verdict on the attempt before this one.
    #[must_use]
    pub fn previous(&self) -> Option<&Verdict> {
        Attempt(self.past.as_deref()).previous()
    }

    /// What the latest repairable failure said to fix, like `feedback!()`.
    #[must_use]
    pub fn feedback(&self) -> Option<&Feedback> {
        Attempt(self.past.as_deref()).feedback()
    }

    /// No retry after this point, like `commit!()`.
    pub fn commit(&self) {
        NumberedCommit::set(self.commit);
    }
}

/// A retry that is about to be made, as `on_retry` sees it.
#[derive(Clone, Copy, Debug)]
pub struct Retrying<'a> {
    pub(crate) attempt: u32,
    pub(crate) limit: u32,
    pub(crate) verdict: &'a Verdict,
    pub(crate) wait: Duration,
}

impl<'a> Retrying<'a> {
    /// The number of the attempt that has just failed, from 1.
    #[must_use]
    pub const fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The most attempts that the call's counts allow.
    #[must_use]
    pub const fn limit(&self) -> u32 {
        self.limit
    }

    /// The verdict on the failure.
    pub const fn verdict(&self) -> &'a Verdict {
        self.verdict
    }

    /// The wait before the next attempt. An upstream's queue may add to it.
    #[must_use]
    pub const fn wait(&self) -> Duration {
        self.wait
    }
}
