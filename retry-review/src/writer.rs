//! The thread that commits records, so that no caller's thread touches the disk.

use std::{
    fmt::Display,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use retry_runtime::{
    Record,
    review::{Receipt, Sink},
};

use crate::{
    batch::{Batch, needs_review},
    error::Cause,
    log,
    queue::{Lane, Pending},
    store::{Access, Store, poll_lock},
};

/// How long a record waits for the store before it goes to the log.
const WAIT: Duration = Duration::from_secs(2);
/// The most records of each lane in one transaction, which keeps other processes' waits short.
const BATCH: usize = 500;

#[derive(Default)]
struct State {
    /// Records whose calls are waiting.
    urgent: Lane,
    unhurried: Lane,
    used: bool,
    closed: bool,
}

impl State {
    fn is_empty(&self) -> bool {
        self.urgent.is_empty() && self.unhurried.is_empty()
    }
}

/// The callers' side of a writer thread.
#[derive(Clone)]
pub(crate) struct Writer(Arc<Shared>);

struct Shared {
    path: PathBuf,
    state: Mutex<State>,
    changed: Condvar,
    unstored: AtomicU64,
}

impl Writer {
    /// Starts the thread. Given no open store, it opens `path` when the first record comes.
    pub(crate) fn start(
        path: PathBuf,
        store: Option<Store>,
    ) -> Result<(Self, JoinHandle<()>), Cause> {
        let (state, changed, unstored) = Default::default();
        let writer = Self(Arc::new(Shared { path, state, changed, unstored }));
        let mut worker = Worker { writer: writer.clone(), store, reported: 0 };
        let thread = thread::Builder::new().name("retry-review".into()).spawn(move || {
            // A subscriber that panics must not leave later calls with no writer.
            while catch_unwind(AssertUnwindSafe(|| worker.run())).is_err() {}
        })?;
        Ok((writer, thread))
    }

    /// Lets the thread end once the queue is empty, and says whether any record came.
    pub(crate) fn close(&self) -> bool {
        let mut state = self.state();
        state.closed = true;
        self.0.changed.notify_one();
        state.used
    }

    pub(crate) fn unstored(&self) -> u64 {
        self.0.unstored.load(Relaxed)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn give_up(&self, records: impl IntoIterator<Item = Pending>, cause: &dyn Display) {
        for pending in records {
            self.0.unstored.fetch_add(1, Relaxed);
            log::record(&pending, log::UNSTORED, &self.0.path, cause);
        }
    }
}

impl Sink for Writer {
    fn accept(&self, record: &Record, receipt: Receipt) {
        let pending = Pending::new(record, receipt);
        let mut state = self.state();
        state.used = true;
        if state.is_empty() {
            self.0.changed.notify_one();
        }
        let (refused, cause) = if state.closed {
            (Some(pending), "its guard was dropped")
        } else {
            let lane = if needs_review(record) { &mut state.urgent } else { &mut state.unhurried };
            (lane.offer(pending), "too many records are waiting")
        };
        drop(state);
        self.give_up(refused, &cause);
    }
}

struct Worker {
    writer: Writer,
    store: Option<Store>,
    /// How many of the unstored records the store has been told of.
    reported: u64,
}

impl Worker {
    fn run(&mut self) {
        while let Some((urgent, unhurried)) = self.next_batch() {
            match self.commit(urgent.iter().chain(&unhurried)) {
                Ok(()) => {
                    drop(urgent);
                    self.release_late_calls();
                }
                Err(cause) if cause.is_locked() => {
                    let mut state = self.writer.state();
                    state.urgent.put_back(urgent);
                    state.unhurried.put_back(unhurried);
                    let overdue =
                        [state.urgent.take_older_than(WAIT), state.unhurried.take_older_than(WAIT)];
                    drop(state);
                    self.writer.give_up(overdue.into_iter().flatten(), &cause);
                }
                Err(cause) => self.writer.give_up(urgent.into_iter().chain(unhurried), &cause),
            }
        }
        if self.writer.unstored() > self.reported {
            // Only a count is at stake: the records themselves are in the log.
            let _ = self.commit([].iter());
        }
    }

    fn next_batch(&self) -> Option<(Vec<Pending>, Vec<Pending>)> {
        let idle = |state: &mut State| state.is_empty() && !state.closed;
        let woken = self.writer.0.changed.wait_while(self.writer.state(), idle);
        let mut state = woken.unwrap_or_else(PoisonError::into_inner);
        (!state.is_empty()).then(|| (state.urgent.take(BATCH), state.unhurried.take(BATCH)))
    }

    fn commit<'a>(&mut self, batch: impl Iterator<Item = &'a Pending>) -> Result<(), Cause> {
        let store = match &mut self.store {
            Some(store) => store,
            None => self.store.insert(Store::open(&self.writer.0.path, Access::Write)?),
        };
        store.db.busy_handler(Some(poll_lock::<50>))?;
        let unstored = self.writer.unstored();
        Batch::of(batch.map(|pending| &pending.record))?.commit(store, unstored - self.reported)?;
        self.reported = unstored;
        Ok(())
    }

    /// A store that works but is far behind still gets every record. Those whose calls cannot
    /// wait for it go to the log as well, in case the process dies first.
    fn release_late_calls(&self) {
        let late = self.writer.state().urgent.take_older_than(WAIT);
        for mut pending in late {
            log::record(&pending, log::LATE, &self.writer.0.path, &"the store is behind");
            pending.receipt = Receipt::default();
            if self.writer.state().unhurried.offer(pending).is_some() {
                self.writer.0.unstored.fetch_add(1, Relaxed);
            }
        }
    }
}
