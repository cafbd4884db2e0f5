//! The error of a call that the library itself had to stop.

use std::{fmt, io};

use super::{classify::Classify, verdict::Verdict};

/// Why a call was stopped when it had no error of its own to return.
///
/// `timeout`, `deadline`, `cancel` and `upstream` need the function's error type to be
/// `From<Interrupted>`. That holds already for `io::Error`, `anyhow::Error` and boxed errors.
///
/// ```
/// use retry_runtime::{Classify, Interrupted, retry};
///
/// #[derive(Debug, thiserror::Error, Classify)]
/// enum Error {
///     #[error(transparent)]
///     Interrupted(#[from] Interrupted),
/// }
///
/// #[retry(deadline = "10ms", effect = "pure")]
/// async fn stall() -> Result<(), Error> {
///     std::future::pending().await
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// assert!(matches!(stall().await, Err(Error::Interrupted(Interrupted::Deadline))));
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interrupted {
    /// One attempt ran past `timeout`.
    Timeout,
    /// The call ran past `deadline`.
    Deadline,
    /// The `cancel` token was cancelled.
    Cancelled,
    /// The upstream has accepted nothing for as long as the call may wait.
    Throttled,
    /// The upstream's breaker is open.
    CircuitOpen,
    /// [`failover`](crate::failover) was given no calls.
    NoCalls,
}

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Timeout => "the attempt timed out",
            Self::Deadline => "the call ran out of time",
            Self::Cancelled => "the call was cancelled",
            Self::Throttled => "the service is throttling calls for longer than this one may wait",
            Self::CircuitOpen => "the service is down, and its circuit breaker is open",
            Self::NoCalls => "`failover` was given an empty list, so there was no call to make",
        })
    }
}

impl std::error::Error for Interrupted {}

#[diagnostic::do_not_recommend]
impl Classify for Interrupted {
    fn classify(&self) -> Verdict {
        match self {
            Self::Timeout => Verdict::transient().with_tag("timeout"),
            Self::Deadline => Verdict::transient().with_tag("deadline"),
            Self::Cancelled => Verdict::cancelled().with_tag("cancelled"),
            Self::Throttled => Verdict::throttled().with_tag("throttled").not_applied(),
            Self::CircuitOpen => Verdict::transient().with_tag("circuit_open").not_applied(),
            Self::NoCalls => Verdict::deterministic().with_tag("no_calls").not_applied(),
        }
    }
}

impl From<Interrupted> for io::Error {
    fn from(interrupted: Interrupted) -> Self {
        // Never `ErrorKind::Interrupted`: the standard library's loops retry that kind.
        let kind = match interrupted {
            Interrupted::Timeout | Interrupted::Deadline => io::ErrorKind::TimedOut,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, interrupted)
    }
}
