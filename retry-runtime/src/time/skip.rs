//! Skips the waits of the calls inside some code, for tests.

use std::{cell::Cell, future::poll_fn, pin::pin, task::Poll};

thread_local!(static SKIPS_WAITS: Cell<bool> = const { Cell::new(false) });

pub(crate) fn skips_waits() -> bool {
    SKIPS_WAITS.get()
}

pub(crate) fn skipping_waits<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            SKIPS_WAITS.set(self.0);
        }
    }
    let _restore = Restore(SKIPS_WAITS.replace(true));
    work()
}

/// Drives `future`, passing each poll through `around`.
pub(crate) async fn around_polls<F: IntoFuture>(
    future: F,
    mut around: impl FnMut(&mut dyn FnMut() -> Poll<F::Output>) -> Poll<F::Output>,
) -> F::Output {
    // The block drops the future within its last poll, so calls that are dropped with it are inside too.
    let mut future = pin!(async { future.await });
    poll_fn(|cx| around(&mut || future.as_mut().poll(cx))).await
}
