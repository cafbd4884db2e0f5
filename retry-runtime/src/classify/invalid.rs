//! The ready-made repairable error.

use std::{borrow::Cow, fmt};

use super::registry::KnownType;
use crate::model::{Classify, Verdict};

inventory::submit!(KnownType::of::<Invalid>());

/// Output that failed validation. It is repairable, and its message is the next attempt's feedback.
///
/// ```
/// use retry_runtime::{Class, Classify, Invalid};
///
/// let invalid = Invalid::new("`title` must be under 80 characters").with_tag("title");
/// assert_eq!(invalid.classify().class(), Class::Repairable);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    reason: String,
    rejected: Option<String>,
    tag: Cow<'static, str>,
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Invalid {}

impl Invalid {
    /// `reason` says what to fix, in words fit for a prompt.
    #[must_use]
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), rejected: None, tag: Cow::Borrowed("invalid") }
    }

    /// Adds the refused output, which the next attempt can read from its feedback.
    #[must_use]
    pub fn with_rejected(mut self, output: impl Into<String>) -> Self {
        self.rejected = Some(output.into());
        self
    }

    /// Names the field or rule that failed, in place of `"invalid"`. Records keep the tag and leave
    /// out the reason, so it should not quote the output.
    #[must_use]
    pub fn with_tag(mut self, tag: impl Into<Cow<'static, str>>) -> Self {
        self.tag = tag.into();
        self
    }

    /// The refused output, when known.
    #[must_use]
    pub fn rejected(&self) -> Option<&str> {
        self.rejected.as_deref()
    }
}

#[diagnostic::do_not_recommend]
impl Classify for Invalid {
    fn classify(&self) -> Verdict {
        let verdict = Verdict::repairable(&self.reason).with_tag(self.tag.clone());
        self.rejected.iter().fold(verdict, Verdict::with_rejected)
    }
}
