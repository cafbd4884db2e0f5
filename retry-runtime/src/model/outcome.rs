//! How a call that had a failure ended.

use std::fmt;

/// Why a call that had a failure ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Outcome {
    /// A retry succeeded.
    Recovered,
    /// `transient` or `max_attempts` ran out, or the call had one attempt after giving up before.
    Exhausted,
    /// The output was invalid, and no repair was left.
    RepairFailed,
    /// The failure would only repeat.
    Deterministic,
    /// The failure was not recognised.
    Unknown,
    /// An effectful call had no idempotency key.
    NoKey,
    /// An `at_most_once` attempt failed without proof that nothing was applied.
    MayHaveApplied,
    /// The attempt failed after `commit!()`.
    Committed,
    /// The server asked for a wait beyond `max_retry_after`.
    HintTooLong,
    /// `retry_for` or `deadline` left no time.
    OutOfTime,
    /// The caller cancelled.
    Cancelled,
    /// The call's future was dropped, or its body panicked.
    Dropped,
    /// A store had written the effect down, and its process ended before the caller had a result.
    Unfinished,
    /// An inner call had already retried this failure and given up.
    Nested,
    /// A retry would have repeated an effect inside the attempt.
    NestedEffect,
    /// `failover` made another call, rather than let this one wait or try a failing upstream.
    PassedOver,
    /// The upstream's retry budget was spent.
    Budget,
    /// The upstream's breaker was open.
    CircuitOpen,
}

impl Outcome {
    /// The name used in records, events and metrics, such as `"hint_too_long"`.
    #[must_use]
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Recovered => "recovered",
            Self::Exhausted => "exhausted",
            Self::RepairFailed => "repair_failed",
            Self::Deterministic => "deterministic",
            Self::Unknown => "unknown",
            Self::NoKey => "no_key",
            Self::MayHaveApplied => "may_have_applied",
            Self::Committed => "committed",
            Self::HintTooLong => "hint_too_long",
            Self::OutOfTime => "out_of_time",
            Self::Cancelled => "cancelled",
            Self::Dropped => "dropped",
            Self::Unfinished => "unfinished",
            Self::Nested => "nested",
            Self::NestedEffect => "nested_effect",
            Self::PassedOver => "passed_over",
            Self::Budget => "budget",
            Self::CircuitOpen => "circuit_open",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
