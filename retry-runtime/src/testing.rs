//! Helps to test code that retries.

use crate::time;

/// Runs `future`, and skips the waits of the calls inside it.
///
/// A skipped wait is still recorded, and still counts against `retry_for` and `deadline`. Other
/// tests in the process are not affected.
///
/// ```
/// use retry_runtime::{observe, retry, testing};
/// use std::{io, time::Duration};
///
/// #[retry(transient = 1, base_delay = "20s", jitter = "none", effect = "pure")]
/// async fn read() -> io::Result<u8> {
///     Err(io::ErrorKind::TimedOut.into())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let (_, records) = observe(testing::no_wait(read())).await;
/// assert_eq!(records[0].failures()[0].waited(), Duration::from_secs(20));
/// # }
/// ```
pub async fn no_wait<F: IntoFuture>(future: F) -> F::Output {
    time::around_polls(future, |poll| time::skipping_waits(poll)).await
}

/// [`no_wait`] for blocking code.
pub fn no_wait_blocking<T>(work: impl FnOnce() -> T) -> T {
    time::skipping_waits(work)
}
