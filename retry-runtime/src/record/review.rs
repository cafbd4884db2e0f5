//! Where records go: the sinks of this process.
//!
//! Every [`Record`] is a `tracing` event. [`set_sink`] adds a destination for it, such as the
//! durable queue of the `retry-review` crate.

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, PoisonError, RwLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

pub use super::receipt::Receipt;
use super::{
    account::Record,
    observe::{Observers, expect_reader},
    receipt::Unstored,
};

static SINKS: RwLock<Vec<Arc<dyn Sink>>> = RwLock::new(Vec::new());
static HAS_SINK: AtomicBool = AtomicBool::new(false);
static INCLUDE_CONTENT: AtomicBool = AtomicBool::new(false);

/// A destination for records. A closure that takes `&Record` is one.
pub trait Sink: Send + Sync + 'static {
    /// Takes one record. This runs on the caller's thread, so hand slow work to another.
    /// The records of retried calls that it makes here go to the other sinks only.
    ///
    /// If the record needs review, the outermost call does not return until `receipt` is dropped,
    /// or five seconds have passed. A durable sink drops it once the record is stored.
    fn accept(&self, record: &Record, receipt: Receipt);
}

impl<F: Fn(&Record) + Send + Sync + 'static> Sink for F {
    fn accept(&self, record: &Record, _receipt: Receipt) {
        self(record);
    }
}

/// Names a sink that [`set_sink`] added. Dropping the handle leaves the sink in place.
pub struct SinkHandle(Arc<dyn Sink>);

impl SinkHandle {
    /// Stops sending records to the sink.
    pub fn remove(self) {
        edit_sinks(|sinks| sinks.retain(|sink| !Arc::ptr_eq(sink, &self.0)));
    }
}

impl std::fmt::Debug for SinkHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SinkHandle").finish_non_exhaustive()
    }
}

/// Adds a destination for the records of this process. Earlier sinks stay.
///
/// A sink that panics does not change any call's result.
///
/// ```
/// use retry_runtime::{Record, review};
///
/// review::set_sink(|record: &Record| {
///     if record.in_doubt() {
///         eprintln!("reconcile {:?}", record.idempotency_key());
///     }
/// });
/// ```
pub fn set_sink(sink: impl Sink) -> SinkHandle {
    expect_reader();
    let sink: Arc<dyn Sink> = Arc::new(sink);
    edit_sinks(|sinks| sinks.push(Arc::clone(&sink)));
    SinkHandle(sink)
}

/// Puts the message and the refused output of repairable failures in records and events.
/// They can quote private text, so they are left out by default.
pub fn include_content(include: bool) {
    INCLUDE_CONTENT.store(include, Relaxed);
}

fn edit_sinks(edit: impl FnOnce(&mut Vec<Arc<dyn Sink>>)) {
    let mut sinks = SINKS.write().unwrap_or_else(PoisonError::into_inner);
    edit(&mut sinks);
    HAS_SINK.store(!sinks.is_empty(), Relaxed);
}

#[inline]
pub(crate) fn has_sink() -> bool {
    HAS_SINK.load(Relaxed)
}

pub(crate) fn includes_content() -> bool {
    INCLUDE_CONTENT.load(Relaxed)
}

/// Gives `record` to every sink, and adds to `unstored` if one of them keeps its receipt.
pub(crate) fn deliver(record: &Record, unstored: &mut Unstored) {
    // A copy, so that a sink may itself add sinks or make retried calls.
    let sinks = SINKS.read().unwrap_or_else(PoisonError::into_inner).clone();
    let receipt = if record.needs_review() { unstored.issue() } else { Receipt::default() };
    Observers::default()
        .alone(|| sinks.iter().for_each(|sink| offer(sink, record, receipt.copy())));
}

/// A sink gets no record of its own calls, since each failure would lead to another without end.
fn offer(sink: &Arc<dyn Sink>, record: &Record, receipt: Receipt) {
    thread_local!(static ACCEPTING: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) });

    let address = Arc::as_ptr(sink).addr();
    // These fail only while the thread ends, and the record must reach the sink even then.
    if ACCEPTING.try_with(|sinks| sinks.borrow().contains(&address)) == Ok(true) {
        return;
    }
    let _ = ACCEPTING.try_with(|sinks| sinks.borrow_mut().push(address));
    let accepted = catch_unwind(AssertUnwindSafe(|| sink.accept(record, receipt)));
    let _ = ACCEPTING.try_with(|sinks| sinks.borrow_mut().pop());
    if accepted.is_err() {
        tracing::error!(target: "retry::sink", function = record.function(), "a sink panicked");
    }
}
