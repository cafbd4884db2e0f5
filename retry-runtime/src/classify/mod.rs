//! From an error to its verdict. Nothing here knows of the retry loop.

#[doc(hidden)]
#[path = "derive.rs"]
pub mod __derive;
mod chain;
mod classified;
mod invalid;
mod io;
mod link;
mod registry;
#[cfg(feature = "sqlx")]
mod sqlx;
mod tokio;
#[cfg(feature = "tonic")]
mod tonic;

use std::{convert::Infallible, sync::Arc};

pub use chain::by_source;
pub use classified::{Classified, ClassifyExt};
pub use invalid::Invalid;
pub use retry_macros::Classify;

use crate::Verdict;

/// An error that knows its [`Verdict`]. It is usually [derived](macro@Classify).
///
/// ```
/// use retry_runtime::{Class, Classify};
///
/// #[derive(Debug, thiserror::Error, Classify)]
/// enum Error {
///     #[error(transparent)]
///     Io(#[from] std::io::Error), // unmarked: the wrapped error decides
///     #[error("the index is warming up")]
///     #[classify(transient)]
///     Warming,
/// }
///
/// assert_eq!(Error::Warming.classify().class(), Class::Transient);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say which of its failures are worth a retry",
    label = "this error type needs `Classify`",
    note = "add `#[derive(Classify)]` to it, or pass `classify = a_function` to `#[retry]`"
)]
pub trait Classify {
    /// Says what this failure means.
    fn classify(&self) -> Verdict;
}

#[diagnostic::do_not_recommend]
impl<T: Classify + ?Sized> Classify for &T {
    fn classify(&self) -> Verdict {
        T::classify(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Classify + ?Sized> Classify for Box<T> {
    fn classify(&self) -> Verdict {
        T::classify(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Classify + ?Sized> Classify for Arc<T> {
    fn classify(&self) -> Verdict {
        T::classify(self)
    }
}

#[diagnostic::do_not_recommend]
impl Classify for Infallible {
    fn classify(&self) -> Verdict {
        match *self {}
    }
}
