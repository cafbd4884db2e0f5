//! From an error to its verdict. Nothing here knows of the retry loop.

use crate::Verdict;

/// An error that knows its [`Verdict`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say which of its failures are worth a retry",
    label = "this error type needs `Classify`",
    note = "add `#[derive(Classify)]` to it, or pass `classify = a_function` to `#[retry]`"
)]
pub trait Classify {
    /// Says what this failure means.
    fn classify(&self) -> Verdict;
}
