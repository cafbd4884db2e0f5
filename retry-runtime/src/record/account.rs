//! The account of one call that had a failure.

use std::{
    borrow::Cow,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use crate::{
    model::{Class, Effect, Outcome, Tokens},
    time::unix_time,
};

/// A function and its key: what tells one call from another across the attempts around them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct CallId {
    pub function: Cow<'static, str>,
    pub idempotency_key: Option<String>,
}

/// The account of one call that had a failure.
///
/// A record is a few kilobytes at most. It holds keys and each error's message and causes,
/// cut short and [without secrets](crate::guide::telemetry#what-a-record-leaves-out), and no other argument.
///
/// ```
/// use retry_runtime::{Outcome, observe_blocking, retry};
/// use std::io;
///
/// #[retry(effect = "at_most_once")]
/// fn send() -> io::Result<()> {
///     Err(io::ErrorKind::ConnectionReset.into())
/// }
///
/// let (_, records) = observe_blocking(send);
/// assert_eq!(records[0].outcome(), Outcome::MayHaveApplied);
/// assert_eq!(records[0].tag(), Some("io_connection_reset"));
/// assert!(records[0].in_doubt() && records[0].needs_review());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Record {
    pub(crate) function: Cow<'static, str>,
    pub(crate) effect: Effect,
    #[cfg_attr(feature = "serde", serde(with = "rfc3339"))]
    pub(crate) started_at: SystemTime,
    pub(crate) outcome: Outcome,
    pub(crate) needs_review: bool,
    pub(crate) in_doubt: bool,
    pub(crate) idempotency_key: Option<String>,
    pub(crate) tag: Option<Cow<'static, str>>,
    pub(crate) attempt_count: u32,
    pub(crate) failures: Vec<Failure>,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Vec::is_empty"))]
    pub(crate) inner_effects: Vec<CallId>,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "is_zero"))]
    pub(crate) inner_effect_count: u64,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub(crate) advice: Option<Cow<'static, str>>,
}

#[cfg(feature = "serde")]
const fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Record {
    pub(crate) fn unfinished(
        function: Cow<'static, str>,
        effect: Effect,
        key: Option<String>,
    ) -> Self {
        let now = unix_time();
        Self {
            function,
            effect,
            started_at: UNIX_EPOCH + Duration::from_millis(now.as_millis() as u64),
            outcome: Outcome::Unfinished,
            needs_review: true,
            in_doubt: true,
            idempotency_key: key,
            tag: None,
            attempt_count: 1,
            failures: Vec::new(),
            inner_effects: Vec::new(),
            inner_effect_count: 0,
            advice: None,
        }
    }

    /// The function's `name`, by default `module::function`.
    #[must_use]
    pub fn function(&self) -> &str {
        &self.function
    }

    /// The effect that the function declared.
    #[must_use]
    pub const fn effect(&self) -> Effect {
        self.effect
    }

    /// When the call began, to the millisecond.
    #[must_use]
    pub const fn started_at(&self) -> SystemTime {
        self.started_at
    }

    /// Why the call ended.
    #[must_use]
    pub const fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Whether a person should look at this call.
    #[must_use]
    pub const fn needs_review(&self) -> bool {
        self.needs_review
    }

    /// Whether an effect, its own or one inside it, may have happened that the caller was not told of.
    #[must_use]
    pub const fn in_doubt(&self) -> bool {
        self.in_doubt
    }

    /// The call's idempotency key, or the id that `key =` names. A pure or idempotent call that has
    /// neither gives the first key among its [`inner_effects`](Self::inner_effects).
    #[must_use]
    pub fn idempotency_key(&self) -> Option<&str> {
        self.idempotency_key.as_deref()
    }

    /// The tag of the failure that the caller got, or of the last one if the call recovered.
    #[must_use]
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// Why the call could not be retried and what to change, if its outcome does not say.
    #[must_use]
    pub fn advice(&self) -> Option<&str> {
        self.advice.as_deref()
    }

    /// How many attempts were started.
    #[must_use]
    pub const fn attempt_count(&self) -> u32 {
        self.attempt_count
    }

    /// The failed attempts, in order. At most twelve are kept: the first eight, the one that put
    /// the call in doubt, and the latest.
    #[must_use]
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    /// For a call in doubt, the function and the key of each effect inside it that applied or may
    /// have. At most 32 are named.
    pub fn inner_effects(&self) -> impl ExactSizeIterator<Item = (&str, Option<&str>)> {
        self.inner_effects.iter().map(|id| (&*id.function, id.idempotency_key.as_deref()))
    }

    /// How many [`inner_effects`](Self::inner_effects) there were, named or not.
    #[must_use]
    pub const fn inner_effect_count(&self) -> u64 {
        self.inner_effect_count
    }
}

/// One failed attempt in a [`Record`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Failure {
    pub(crate) attempt: u32,
    pub(crate) class: Class,
    pub(crate) tag: Option<Cow<'static, str>>,
    pub(crate) message: Option<Arc<str>>,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub(crate) rejected: Option<Box<str>>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) own_length: OwnLength,
    pub(crate) took_ms: Option<u64>,
    pub(crate) waited_ms: u64,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Tokens::is_zero"))]
    pub(crate) tokens: Tokens,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "std::ops::Not::not"))]
    pub(crate) beside_twin: bool,
}

/// How much of a message comes before its causes, if that is known. It is no part of a record's value.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub(crate) struct OwnLength(pub u16);

impl PartialEq for OwnLength {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Failure {
    /// The attempt's number, from 1.
    #[must_use]
    pub const fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The failure's class.
    #[must_use]
    pub const fn class(&self) -> Class {
        self.class
    }

    /// The failure's tag.
    #[must_use]
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// The error's `Display`, and those of its causes. A repairable failure has none, unless
    /// [`include_content`](crate::review::include_content) asks for it.
    #[must_use]
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    /// The start of the refused output, if [`include_content`](crate::review::include_content) asks for it.
    #[must_use]
    pub fn rejected(&self) -> Option<&str> {
        self.rejected.as_deref()
    }

    /// How long the attempt ran. A first attempt is timed only if the call began with a sink, an
    /// observer, `retry_for` or `deadline`, so that other calls need not read the clock.
    #[must_use]
    pub fn took(&self) -> Option<Duration> {
        self.took_ms.map(Duration::from_millis)
    }

    /// The tokens that the attempt [used](crate::guide::models#tokens), if it reported any. Those of
    /// attempts that the record leaves out are added to the one before them.
    #[must_use]
    pub fn tokens(&self) -> Option<Tokens> {
        (!self.tokens.is_zero()).then_some(self.tokens)
    }

    /// Whether a hedge's twin was still running, so that no retry followed.
    #[must_use]
    pub const fn beside_twin(&self) -> bool {
        self.beside_twin
    }

    /// How long the call waited after this attempt.
    #[must_use]
    pub const fn waited(&self) -> Duration {
        Duration::from_millis(self.waited_ms)
    }
}

#[cfg(feature = "serde")]
mod rfc3339 {
    use std::time::SystemTime;

    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_rfc3339_millis(*time))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SystemTime, D::Error> {
        humantime::parse_rfc3339(&String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
