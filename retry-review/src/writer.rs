//! The thread that commits records, so that no caller's thread touches the disk, and a second that
//! watches it, in case the disk never answers.

use std::{
    fmt::Display,
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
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
/// How often a busy writer is checked on.
const TICK: Duration = Duration::from_millis(50);

#[derive(Default)]
struct State {
    /// Records whose calls are waiting.
    urgent: Lane,
    unhurried: Lane,
    /// The batch that is being committed, where the watcher can reach it.
    writing: Vec<Pending>,
    /// When the store was asked for something that it has not answered yet.
    busy_since: Option<Instant>,
    used: bool,
    closed: bool,
    finished: bool,
}

impl State {
    fn is_empty(&self) -> bool {
        self.urgent.is_empty() && self.unhurried.is_empty()
    }

    fn is_idle(&self) -> bool {
        self.is_empty() && self.busy_since.is_none() && !self.closed
    }

    fn take_overdue(&mut self) -> impl Iterator<Item = Pending> + use<> {
        self.urgent.take_older_than(WAIT).into_iter().chain(self.unhurried.take_older_than(WAIT))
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
    /// Starts the threads, and returns the watcher, which always ends after `close`. Given no open
    /// store, it opens `path` when the first record comes.
    pub(crate) fn start(
        path: PathBuf,
        store: Option<Store>,
    ) -> Result<(Self, JoinHandle<()>), Cause> {
        let (state, changed, unstored) = Default::default();
        let writer = Self(Arc::new(Shared { path, state, changed, unstored }));
        let mut worker = Worker { writer: writer.clone(), store, reported: 0 };
        spawn("retry-review", move || worker.run())?;
        let watched = writer.clone();
        let watcher = spawn("retry-watch", move || watched.watch());
        Ok((writer.clone(), watcher.inspect_err(|_| _ = writer.close())?))
    }

    /// Lets the threads end once the queue is empty, and says whether any record came.
    pub(crate) fn close(&self) -> bool {
        let mut state = self.state();
        state.closed = true;
        self.0.changed.notify_all();
        state.used
    }

    pub(crate) fn unstored(&self) -> u64 {
        self.0.unstored.load(Relaxed)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_for_work(&self) -> MutexGuard<'_, State> {
        let woken = self.0.changed.wait_while(self.state(), |state| state.is_idle());
        woken.unwrap_or_else(PoisonError::into_inner)
    }

    /// Logs the records that a hung store keeps waiting. Once closed, it leaves such a store behind.
    fn watch(&self) {
        loop {
            let running = |state: &mut State| !state.finished;
            let woken = self.0.changed.wait_timeout_while(self.wait_for_work(), TICK, running);
            let mut state = woken.unwrap_or_else(PoisonError::into_inner).0;
            if state.finished {
                return;
            }
            if state.busy_since.is_some_and(|since| since.elapsed() >= WAIT) {
                let (writing, waiting) = (mem::take(&mut state.writing), state.take_overdue());
                let is_over = state.closed && state.is_empty();
                drop(state);
                self.give_up(writing, &"the store does not answer, and may yet take this record");
                self.give_up(waiting, &"the store does not answer");
                if is_over {
                    return;
                }
            }
        }
    }

    fn count_unstored(&self) {
        self.0.unstored.fetch_add(1, Relaxed);
        #[cfg(feature = "metrics")]
        metrics::counter!("retry_unstored_total").increment(1);
    }

    fn give_up(&self, records: impl IntoIterator<Item = Pending>, cause: &dyn Display) {
        for pending in records {
            self.count_unstored();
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
            self.0.changed.notify_all();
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

fn spawn(name: &str, mut run: impl FnMut() + Send + 'static) -> Result<JoinHandle<()>, Cause> {
    // A subscriber that panics must not leave later calls with no writer.
    let run = move || while catch_unwind(AssertUnwindSafe(&mut run)).is_err() {};
    Ok(thread::Builder::new().name(name.into()).spawn(run)?)
}

struct Worker {
    writer: Writer,
    store: Option<Store>,
    /// How many of the unstored records the store has been told of.
    reported: u64,
}

impl Worker {
    fn run(&mut self) {
        while let Some(records) = self.next_batch() {
            // A panic would leave the store busy, and the batch to be tried for ever.
            let committed = catch_unwind(AssertUnwindSafe(|| self.commit(&records)))
                .unwrap_or(Err(Cause::Panicked));
            let mut state = self.writer.state();
            state.busy_since = None;
            // Empty if the watcher has given up on it.
            let batch = mem::take(&mut state.writing);
            match committed {
                Ok(()) => {
                    drop((state, batch));
                    self.release_late_calls();
                }
                Err(cause) if cause.is_locked() => {
                    let (urgent, unhurried) =
                        batch.into_iter().partition(|pending| needs_review(&pending.record));
                    state.urgent.put_back(urgent);
                    state.unhurried.put_back(unhurried);
                    let overdue = state.take_overdue();
                    drop(state);
                    self.writer.give_up(overdue, &cause);
                }
                Err(cause) => {
                    drop(state);
                    self.writer.give_up(batch, &cause);
                }
            }
        }
        if self.writer.unstored() > self.reported {
            // Only a count is at stake: the records themselves are in the log.
            let _ = self.commit(&[]);
        }
        self.store = None;
        self.writer.state().finished = true;
        self.writer.0.changed.notify_all();
    }

    /// `None` when it is time to close the store, which is watched like a commit.
    fn next_batch(&self) -> Option<Vec<Arc<Record>>> {
        let mut guard = self.writer.wait_for_work();
        let State { urgent, unhurried, writing, busy_since, .. } = &mut *guard;
        *busy_since = Some(Instant::now());
        writing.extend(urgent.take(BATCH).into_iter().chain(unhurried.take(BATCH)));
        let records = writing.iter().map(|pending| Arc::clone(&pending.record));
        (!writing.is_empty()).then(|| records.collect())
    }

    fn commit(&mut self, records: &[Arc<Record>]) -> Result<(), Cause> {
        let store = match &mut self.store {
            Some(store) => store,
            None => self.store.insert(Store::open(&self.writer.0.path, Access::Write)?),
        };
        store.db.busy_handler(Some(poll_lock::<50>))?;
        let unstored = self.writer.unstored();
        Batch::of(records.iter().map(Arc::as_ref))?.commit(store, unstored - self.reported)?;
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
                self.writer.count_unstored();
            }
        }
    }
}
