//! What an error says of itself.

use std::{convert::Infallible, error::Error, sync::Arc};

use super::verdict::Verdict;

/// An error that knows its [`Verdict`]. It is usually [derived](macro@crate::Classify).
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
    note = "if the type is your own, add `#[derive(Classify)]` to it",
    note = "if it is another crate's, turn on retry-runtime's feature for that crate's version, or pass `classify = a_function` to `#[retry]`"
)]
pub trait Classify {
    /// Says what this failure means.
    fn classify(&self) -> Verdict;

    /// `Error::source`, for code that knows only this trait.
    #[doc(hidden)]
    fn first_cause(&self) -> Option<&(dyn Error + 'static)> {
        None
    }
}

/// `Classify::first_cause`, for a type that is an `Error`.
macro_rules! has_source {
    () => {
        fn first_cause(&self) -> Option<&(dyn std::error::Error + 'static)> {
            std::error::Error::source(self)
        }
    };
}
pub(crate) use has_source;

#[diagnostic::do_not_recommend]
impl<T: Classify + ?Sized> Classify for &T {
    fn classify(&self) -> Verdict {
        T::classify(self)
    }

    fn first_cause(&self) -> Option<&(dyn Error + 'static)> {
        T::first_cause(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Classify + ?Sized> Classify for Box<T> {
    fn classify(&self) -> Verdict {
        T::classify(self)
    }

    fn first_cause(&self) -> Option<&(dyn Error + 'static)> {
        T::first_cause(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Classify + ?Sized> Classify for Arc<T> {
    fn classify(&self) -> Verdict {
        T::classify(self)
    }

    fn first_cause(&self) -> Option<&(dyn Error + 'static)> {
        T::first_cause(self)
    }
}

#[diagnostic::do_not_recommend]
impl Classify for Infallible {
    fn classify(&self) -> Verdict {
        match *self {}
    }
}
