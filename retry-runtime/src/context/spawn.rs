//! Keeps work that runs elsewhere inside the attempt that started it.

use super::report::Running;
use crate::{
    record::Observers,
    time::{around_polls, skipping_waits, skips_waits},
};

/// Keeps `future` inside the current attempt, on whatever task it runs.
///
/// The attempt then knows of its effects, and `observe`, `explain` and `no_wait` reach it. It counts
/// as running from now until it ends or is dropped: an attempt that fails meanwhile is not retried,
/// and is in doubt.
///
/// ```
/// use retry_runtime::{in_this_attempt, retry};
/// use std::io;
///
/// #[retry(effect = "at_most_once")]
/// async fn send_mail() -> io::Result<()> {
///     Ok(())
/// }
///
/// #[retry(effect = "idempotent")]
/// async fn sign_up() -> io::Result<u32> {
///     tokio::spawn(in_this_attempt(send_mail())).await??;
///     Err(io::Error::new(io::ErrorKind::TimedOut, format!("attempt {}", attempt!().number())))
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// // A retry would have sent a second mail.
/// assert_eq!(sign_up().await.unwrap_err().to_string(), "attempt 1");
/// # }
/// ```
pub fn in_this_attempt<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    let surroundings = Surroundings::current();
    around_polls(future, move |poll| surroundings.enter(poll))
}

/// [`in_this_attempt`] for a closure, such as one for a thread or `spawn_blocking`.
pub fn in_this_attempt_blocking<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let surroundings = Surroundings::current();
    move || surroundings.enter(work)
}

struct Surroundings {
    running: Running,
    observers: Observers,
    skips_waits: bool,
}

impl Surroundings {
    fn current() -> Self {
        let running = Running::begin(None);
        Self { running, observers: Observers::current(), skips_waits: skips_waits() }
    }

    fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let work = || self.observers.around(|| self.running.around.enter(work));
        if self.skips_waits { skipping_waits(work) } else { work() }
    }
}
