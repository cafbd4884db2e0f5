//! What a failure means, apart from what is done about it.

use std::{borrow::Cow, fmt, sync::Arc, time::Duration};

/// Whether a retry can differ from the attempt that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
pub enum Class {
    /// A 429, a 503, a timeout or a reset: wait, then send the same request.
    Transient,
    /// The output failed validation: retry at once, with the reason fed back.
    Repairable,
    /// A 401, a spent quota or a refusal: stop, and send it to review.
    Deterministic,
    /// The caller gave up: stop.
    Cancelled,
    /// Not recognised: stop, and send it to review.
    Unknown,
}

impl Class {
    /// The name used in records, events and metrics, such as `"transient"`.
    #[must_use]
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Transient => "transient",
            Self::Repairable => "repairable",
            Self::Deterministic => "deterministic",
            Self::Cancelled => "cancelled",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A failure's [`Class`], and the facts that go with it.
///
/// Whether to retry and whether the effect happened are separate facts: every failure may have
/// applied unless it is marked [`not_applied`](Self::not_applied).
///
/// ```
/// use retry_runtime::{Class, Verdict};
/// use std::time::Duration;
///
/// let verdict = Verdict::throttled().with_retry_after(Duration::from_secs(7)).with_tag("rate_limit");
/// assert_eq!(verdict.class(), Class::Transient);
/// assert!(verdict.may_have_applied());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Verdict {
    class: Class,
    throttled: bool,
    may_have_applied: bool,
    /// It would prove that nothing was applied, if no redirect came before it.
    lacks_proof: bool,
    expected: bool,
    retry_after: Option<Duration>,
    tag: Option<Cow<'static, str>>,
    feedback: Option<Arc<Feedback>>,
}

impl Verdict {
    const fn of(class: Class) -> Self {
        Self {
            class,
            throttled: false,
            may_have_applied: true,
            lacks_proof: false,
            expected: false,
            retry_after: None,
            tag: None,
            feedback: None,
        }
    }

    /// The same request may succeed after a wait.
    pub const fn transient() -> Self {
        Self::of(Class::Transient)
    }

    /// A transient failure that means "too fast" rather than "broken".
    pub const fn throttled() -> Self {
        let mut verdict = Self::transient();
        verdict.throttled = true;
        verdict
    }

    /// The output was wrong, and `reason` tells the next attempt what to fix.
    pub fn repairable(reason: impl Into<String>) -> Self {
        let feedback = Feedback { reason: reason.into(), rejected: None };
        Self { feedback: Some(Arc::new(feedback)), ..Self::of(Class::Repairable) }
    }

    /// The same request would fail the same way.
    pub const fn deterministic() -> Self {
        Self::of(Class::Deterministic)
    }

    /// The caller gave up.
    pub const fn cancelled() -> Self {
        Self::of(Class::Cancelled)
    }

    /// Nothing is known about this failure.
    pub const fn unknown() -> Self {
        Self::of(Class::Unknown)
    }

    /// Adds the server's hint. No retry starts before it has passed.
    pub const fn with_retry_after(mut self, wait: Duration) -> Self {
        self.retry_after = Some(wait);
        self
    }

    /// Names the kind of failure, for records and for the nesting rules. Keep the set of tags small.
    pub fn with_tag(mut self, tag: impl Into<Cow<'static, str>>) -> Self {
        self.tag = Some(tag.into());
        self
    }

    /// Adds the refused output to a repairable verdict's feedback. Other classes have no feedback.
    pub fn with_rejected(mut self, output: impl Into<String>) -> Self {
        if let Some(feedback) = &mut self.feedback {
            Arc::make_mut(feedback).rejected = Some(output.into());
        }
        self
    }

    /// States that the attempt left nothing behind. This takes proof, such as a rolled-back transaction.
    pub const fn not_applied(mut self) -> Self {
        (self.may_have_applied, self.lacks_proof) = (false, false);
        self
    }

    /// Keeps an everyday failure, such as "not found", out of review.
    pub const fn expected(mut self) -> Self {
        self.expected = true;
        self
    }

    /// The failure's class.
    #[must_use]
    pub const fn class(&self) -> Class {
        self.class
    }

    /// Whether this is a [`throttled`](Self::throttled) verdict.
    #[must_use]
    pub const fn is_throttled(&self) -> bool {
        self.throttled
    }

    /// The wait that the server asked for, uncapped.
    #[must_use]
    pub const fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// The kind of failure, such as `"http_503"`.
    #[must_use]
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// True unless the failure proves that nothing was applied.
    #[must_use]
    pub const fn may_have_applied(&self) -> bool {
        self.may_have_applied
    }

    /// Whether this is an [`expected`](Self::expected) failure.
    #[must_use]
    pub const fn is_expected(&self) -> bool {
        self.expected
    }

    /// What to fix, if the verdict is repairable.
    #[must_use]
    pub fn feedback(&self) -> Option<&Feedback> {
        self.feedback.as_deref()
    }

    /// Takes back the proof, since an earlier request may have done the work.
    pub(crate) const fn unproven(mut self) -> Self {
        self.lacks_proof |= !self.may_have_applied;
        self.may_have_applied = true;
        self
    }

    pub(crate) const fn lacks_proof(&self) -> bool {
        self.lacks_proof
    }

    pub(crate) fn owned_tag(&self) -> Option<Cow<'static, str>> {
        self.tag.clone()
    }

    pub(crate) const fn shared_feedback(&self) -> Option<&Arc<Feedback>> {
        self.feedback.as_ref()
    }
}

/// Why the previous output was refused. `Display` gives the reason alone, ready for a prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Feedback {
    reason: String,
    rejected: Option<String>,
}

impl Feedback {
    /// The refused output, when known. Small models tend to copy it, so show it to them only by choice.
    #[must_use]
    pub fn rejected(&self) -> Option<&str> {
        self.rejected.as_deref()
    }
}

impl fmt::Display for Feedback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}
