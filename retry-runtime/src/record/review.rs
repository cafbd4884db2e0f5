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

use super::{
    account::Record,
    observe::{Observers, expect_reader},
    receipt::Unstored,
};
pub use super::{
    ledger::{Applied, Began, Ended},
    receipt::Receipt,
};

static SINKS: RwLock<Vec<Listener>> = RwLock::new(Vec::new());
static HAS_SINK: AtomicBool = AtomicBool::new(false);
static HAS_LEDGER: AtomicBool = AtomicBool::new(false);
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

/// A [`Sink`] that also hears when an effect begins, and when a call ends.
/// Add it with [`set_ledger`].
///
/// Write down each effect that [`began`](Self::began), and strike out those that
/// [`ended`](Self::ended) names. What is left when the process is gone is in doubt.
/// The [guide](crate::guide::store#a-sink-of-your-own) has an example.
pub trait Ledger: Sink {
    /// An effect is about to make its first attempt. It waits until `receipt` is dropped, or five
    /// seconds have passed.
    fn began(&self, effect: &Began, receipt: Receipt);

    /// A call has ended that had a key, a record, or effects to strike out. A ledger gets its
    /// records here, in place of [`accept`](Sink::accept), and `receipt` means the same.
    fn ended(&self, call: &Ended, receipt: Receipt);
}

#[derive(Clone)]
enum Listener {
    Sink(Arc<dyn Sink>),
    Ledger(Arc<dyn Ledger>),
}

impl Listener {
    fn address(&self) -> usize {
        match self {
            Self::Sink(sink) => Arc::as_ptr(sink).addr(),
            Self::Ledger(ledger) => Arc::as_ptr(ledger).addr(),
        }
    }
}

/// Names a sink that [`set_sink`] or [`set_ledger`] added. Dropping the handle leaves the sink in place.
pub struct SinkHandle(Listener);

impl SinkHandle {
    /// Stops sending records to the sink.
    pub fn remove(self) {
        edit_sinks(|sinks| sinks.retain(|sink| sink.address() != self.0.address()));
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
    add(Listener::Sink(Arc::new(sink)))
}

/// [`set_sink`], for a sink that also hears of each effect's beginning.
pub fn set_ledger(ledger: impl Ledger) -> SinkHandle {
    add(Listener::Ledger(Arc::new(ledger)))
}

fn add(listener: Listener) -> SinkHandle {
    expect_reader();
    edit_sinks(|sinks| sinks.push(listener.clone()));
    SinkHandle(listener)
}

/// Puts the message and the refused output of repairable failures in records and events.
/// They can quote private text, so they are left out by default.
pub fn include_content(include: bool) {
    INCLUDE_CONTENT.store(include, Relaxed);
}

fn edit_sinks(edit: impl FnOnce(&mut Vec<Listener>)) {
    let mut sinks = SINKS.write().unwrap_or_else(PoisonError::into_inner);
    edit(&mut sinks);
    HAS_SINK.store(!sinks.is_empty(), Relaxed);
    HAS_LEDGER.store(sinks.iter().any(|sink| matches!(sink, Listener::Ledger(_))), Relaxed);
}

#[inline(always)]
pub(crate) fn has_ledger() -> bool {
    HAS_LEDGER.load(Relaxed)
}

#[inline]
pub(crate) fn has_sink() -> bool {
    HAS_SINK.load(Relaxed)
}

pub(crate) fn includes_content() -> bool {
    INCLUDE_CONTENT.load(Relaxed)
}

/// What the sinks are told.
#[derive(Clone, Copy)]
pub(crate) enum News<'a> {
    Record(&'a Record),
    Began(&'a Began),
    Ended(&'a Ended),
}

/// Tells every sink, and adds to `unstored` if one of them keeps its receipt.
pub(crate) fn deliver(news: News<'_>, unstored: Option<&mut Unstored>) {
    // A copy, so that a sink may itself add sinks or make retried calls.
    let sinks = SINKS.read().unwrap_or_else(PoisonError::into_inner).clone();
    let receipt = unstored.map(Unstored::issue).unwrap_or_default();
    Observers::default().alone(|| sinks.iter().for_each(|sink| offer(sink, news, receipt.copy())));
}

/// Strikes out effects that no call will account for.
pub(crate) fn strike(struck: Vec<u64>) {
    if !struck.is_empty() {
        deliver(News::Ended(&Ended { struck, ..Ended::default() }), None);
    }
}

/// A sink hears nothing of its own calls, since each failure would lead to another without end.
fn offer(sink: &Listener, news: News<'_>, receipt: Receipt) {
    thread_local!(static ACCEPTING: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) });

    let address = sink.address();
    // These fail only while the thread ends, and the record must reach the sink even then.
    if ACCEPTING.try_with(|sinks| sinks.borrow().contains(&address)) == Ok(true) {
        return;
    }
    let _ = ACCEPTING.try_with(|sinks| sinks.borrow_mut().push(address));
    let accepted = catch_unwind(AssertUnwindSafe(|| match (sink, news) {
        (Listener::Sink(sink), News::Record(record)) => sink.accept(record, receipt),
        (Listener::Ledger(ledger), News::Began(effect)) => ledger.began(effect, receipt),
        (Listener::Ledger(ledger), News::Ended(call)) => ledger.ended(call, receipt),
        _ => {}
    }));
    let _ = ACCEPTING.try_with(|sinks| sinks.borrow_mut().pop());
    if accepted.is_err() {
        let function = match news {
            News::Record(record) | News::Began(Began { record, .. }) => record.function(),
            News::Ended(call) => &call.function,
        };
        tracing::error!(target: "retry::sink", function, "a sink panicked");
    }
}
