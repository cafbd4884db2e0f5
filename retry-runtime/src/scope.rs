//! What the code around a call asks of it: its records, or no waiting.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    pin::pin,
    task::Poll,
    thread::LocalKey,
};

use crate::{Record, engine::Stamp};

thread_local! {
    static OBSERVED: Cell<bool> = const { Cell::new(false) };
    static SKIP_WAITS: Cell<bool> = const { Cell::new(false) };
    static RECORDS: RefCell<Vec<Record>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub(crate) fn is_observed() -> bool {
    OBSERVED.get()
}

pub(crate) fn skips_waits() -> bool {
    SKIP_WAITS.get()
}

pub(crate) fn collect(record: Record) {
    if is_observed() {
        RECORDS.with_borrow_mut(|records| records.push(record));
    }
}

/// Runs `work`, and gives `keep` the records of the calls that end inside it.
pub(crate) fn observing<T>(work: impl FnOnce() -> T, keep: impl FnOnce(Vec<Record>)) -> T {
    Stamp::expect_readers();
    let outer_count = RECORDS.with_borrow(Vec::len);
    let _flag = Raised::new(&OBSERVED, || RECORDS.with_borrow_mut(Vec::clear));
    let output = work();
    // Copied, not taken: the observers around this one see them too.
    keep(RECORDS.with_borrow(|records| records[outer_count..].to_vec()));
    output
}

/// Runs `work` out of sight of the observers around it.
pub(crate) fn apart(work: impl FnOnce()) {
    if !is_observed() {
        return work();
    }
    let seen = RECORDS.with_borrow(Vec::len);
    work();
    RECORDS.with_borrow_mut(|records| records.truncate(seen));
}

pub(crate) fn skipping_waits<T>(work: impl FnOnce() -> T) -> T {
    let _flag = Raised::new(&SKIP_WAITS, || {});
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

/// Holds a flag up, and lowers it again even on a panic.
struct Raised {
    flag: &'static LocalKey<Cell<bool>>,
    was_up: bool,
    when_lowered: fn(),
}

impl Raised {
    fn new(flag: &'static LocalKey<Cell<bool>>, when_lowered: fn()) -> Self {
        Self { flag, was_up: flag.replace(true), when_lowered }
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        if !self.was_up {
            self.flag.set(false);
            (self.when_lowered)();
        }
    }
}
