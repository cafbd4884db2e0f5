//! Adds to an error the record of the call that it came from.

use std::{
    error::Error,
    fmt,
    sync::{Arc, OnceLock},
};

use super::{
    account::Record,
    observe::{Keep, watch},
};
use crate::{
    classify::{Classified, as_error},
    model::{Classify, Outcome, Verdict},
};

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
    let (result, findings) = watch(future).await;
    result.map_err(|error| RetryError { error, findings, stand_in: OnceLock::new() })
}

#[derive(Clone, Debug, Default)]
struct Findings {
    last_failed: Option<Box<(Record, Option<Verdict>)>>,
    in_doubt: bool,
}

impl Keep for Findings {
    fn keep(&mut self, record: &Record, returned: Option<&Verdict>, _is_new: bool) {
        self.in_doubt |= record.in_doubt();
        if record.outcome() != Outcome::Recovered {
            self.last_failed = Some(Box::new((record.clone(), returned.cloned())));
        }
    }
}

/// An error, with the record that [`explain`] found for it.
///
/// Its message says how the call ended, and `{:#}` adds the error's own. It is an [`Error`] whatever
/// it holds, so `?` passes it to `anyhow`.
///
/// Its `source()` is the error, if that is boxed, an `anyhow::Error`, or of a type that
/// [`by_source`](crate::by_source) recognises. Any other is there only as its message and its verdict.
#[derive(Clone, Debug)]
pub struct RetryError<E> {
    error: E,
    findings: Findings,
    stand_in: OnceLock<Arc<Classified>>,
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
        self.findings.last_failed.as_ref().map(|last| &last.0)
    }

    /// Whether any call inside ended in doubt. [`record`](Self::record) speaks only of the last one.
    pub const fn in_doubt(&self) -> bool {
        self.findings.in_doubt
    }
}

impl<E: fmt::Display> fmt::Display for RetryError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(record) = self.record() {
            let (function, attempts, outcome) =
                (record.function(), record.attempt_count(), record.outcome());
            let plural = if attempts == 1 { "" } else { "s" };
            let doubt = if self.in_doubt() { ", in doubt" } else { "" };
            write!(f, "{function} stopped after {attempts} attempt{plural} ({outcome}{doubt})")?;
        } else {
            f.write_str("the work failed")?;
        }
        if f.alternate() { write!(f, ": {:#}", self.error) } else { Ok(()) }
    }
}

// `E: Error` would rule out `anyhow::Error`, and coherence allows no second impl for it.
impl<E: fmt::Debug + fmt::Display + 'static> Error for RetryError<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        let stand_in = || {
            let message = self.error.to_string();
            let is_own = |record: &Record| record.failures().iter().any(|it| it.quotes(&message));
            let last = self.findings.last_failed.as_deref().filter(|(record, _)| is_own(record));
            let verdict =
                last.and_then(|(_, verdict)| verdict.clone()).unwrap_or(Verdict::unknown());
            Arc::new(Classified::new(format!("{:#}", self.error).into(), verdict))
        };
        as_error(self.inner()).or_else(|| Some(&**self.stand_in.get_or_init(stand_in)))
    }
}

#[diagnostic::do_not_recommend]
impl<E: Classify> Classify for RetryError<E> {
    fn classify(&self) -> Verdict {
        self.inner().classify()
    }
}
