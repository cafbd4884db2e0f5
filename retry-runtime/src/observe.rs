//! Gives a caller the records of its own calls.

use std::{error::Error, fmt};

use crate::{Classify, Outcome, Record, Verdict, scope};

/// Runs `future`, and returns the records of the calls inside it, in order of ending.
///
/// A call is inside if `future` polls it; spawned work is not. Sinks still get every record.
///
/// ```
/// use retry_runtime::{Outcome, observe, retry};
/// use std::io;
///
/// #[retry(effect = "pure")]
/// async fn read() -> io::Result<u8> {
///     Err(io::ErrorKind::PermissionDenied.into())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let (result, records) = observe(read()).await;
/// assert!(result.is_err());
/// assert_eq!(records[0].outcome(), Outcome::Deterministic);
/// # }
/// ```
pub async fn observe<F: IntoFuture>(future: F) -> (F::Output, Vec<Record>) {
    let mut records = Vec::new();
    let output =
        scope::around_polls(future, |poll| scope::observing(poll, |new| records.extend(new))).await;
    (output, records)
}

/// [`observe`] for blocking code.
pub fn observe_blocking<T>(work: impl FnOnce() -> T) -> (T, Vec<Record>) {
    let mut records = Vec::new();
    let output = scope::observing(work, |new| records = new);
    (output, records)
}

/// Runs `future`, and adds to its error the record of the last call inside it that failed.
///
/// This is how a caller learns that a charge may have happened:
///
/// ```
/// use retry_runtime::{explain, retry};
/// use std::io;
///
/// #[retry(effect = "at_most_once")]
/// async fn send() -> io::Result<()> {
///     Err(io::ErrorKind::ConnectionReset.into())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let error = explain(send()).await.unwrap_err();
/// assert!(error.in_doubt());
/// # }
/// ```
///
/// # Errors
///
/// Whenever `future` fails.
pub async fn explain<T, E>(
    future: impl IntoFuture<Output = Result<T, E>>,
) -> Result<T, RetryError<E>> {
    let (mut last, mut in_doubt) = (None, false);
    let mut keep_last_failed = |new: Vec<Record>| {
        in_doubt |= new.iter().any(Record::in_doubt);
        if let Some(failed) = new.into_iter().rfind(|record| record.outcome() != Outcome::Recovered)
        {
            last = Some(Box::new(failed));
        }
    };
    let result =
        scope::around_polls(future, |poll| scope::observing(poll, &mut keep_last_failed)).await;
    result.map_err(|error| RetryError { error, record: last, in_doubt })
}

/// An error, with the record that [`explain`] found for it. Its `source()` is the error.
///
/// It is an [`Error`] if `E` is one. `anyhow::Error` and boxed errors are not, so pass those on with
/// `.map_err(RetryError::into_inner)?`.
#[derive(Clone, Debug)]
pub struct RetryError<E> {
    error: E,
    record: Option<Box<Record>>,
    in_doubt: bool,
}

impl<E> RetryError<E> {
    /// The function's own error.
    pub const fn inner(&self) -> &E {
        &self.error
    }

    /// The function's own error.
    pub fn into_inner(self) -> E {
        self.error
    }

    /// The record of the last call that failed, if one did.
    pub fn record(&self) -> Option<&Record> {
        self.record.as_deref()
    }

    /// Whether any call inside ended in doubt. [`record`](Self::record) speaks only of the last one.
    pub const fn in_doubt(&self) -> bool {
        self.in_doubt
    }
}

impl<E: fmt::Display> fmt::Display for RetryError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(record) = &self.record {
            let (function, attempts, outcome) =
                (record.function(), record.attempt_count(), record.outcome());
            let plural = if attempts == 1 { "" } else { "s" };
            let doubt = if self.in_doubt { ", in doubt" } else { "" };
            write!(f, "{function} stopped after {attempts} attempt{plural} ({outcome}{doubt}): ")?;
        }
        self.error.fmt(f)
    }
}

impl<E: Error + 'static> Error for RetryError<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.error)
    }
}

#[diagnostic::do_not_recommend]
impl<E: Classify> Classify for RetryError<E> {
    fn classify(&self) -> Verdict {
        self.error.classify()
    }
}
