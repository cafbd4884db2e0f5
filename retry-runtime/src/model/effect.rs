//! What a function leaves behind.

use std::fmt;

/// What running a function twice would do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
pub enum Effect {
    /// Leaves nothing behind: a read, a completion. The only kind that can be repaired.
    Pure,
    /// Twice is the same as once: a PUT, an upsert.
    Idempotent,
    /// Twice is twice: a charge, an email. Retried only with an idempotency key.
    Effectful,
    /// Twice is twice, and there is no key: a database transaction. Retried only after a failure
    /// that proves nothing was applied.
    AtMostOnce,
}

impl Effect {
    /// The name used in the attribute and in records, such as `"at_most_once"`.
    #[must_use]
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Pure => "pure",
            Self::Idempotent => "idempotent",
            Self::Effectful => "effectful",
            Self::AtMostOnce => "at_most_once",
        }
    }

    /// Whether twice is twice.
    pub(crate) const fn is_unrepeatable(self) -> bool {
        matches!(self, Self::Effectful | Self::AtMostOnce)
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
