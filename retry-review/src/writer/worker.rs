//! The thread that talks to the store.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::PoisonError,
    thread,
    time::{Duration, Instant},
};

use super::{Writer, lane::LANE_BYTES, log, state::WAIT};
use crate::{
    books::{self, Batch, LEASE, News, Process},
    db::{Access, Address, Store},
    error::Cause,
};

/// The least time between two tries at a store that fails.
const PAUSE: Duration = Duration::from_millis(50);
/// After a lasting fault, calls wait for this before their records go to the log.
const SHORT_PAUSE: Duration = Duration::from_millis(2);

pub(super) struct Worker {
    writer: Writer,
    address: Address,
    store: Option<Store>,
    process: Process,
    /// How many of the unstored records the store has been told of.
    reported: u64,
    next_sweep: Instant,
    closing_since: Option<Instant>,
}

impl Worker {
    pub fn new(writer: Writer, address: Address, store: Option<Store>) -> Self {
        let (process, next_sweep) = (Process::new(), Instant::now());
        Self { writer, address, store, process, reported: 0, next_sweep, closing_since: None }
    }

    pub fn run(&mut self) {
        while let Some(mut batch) = self.next_batch() {
            let (started, unstored) = (Instant::now(), self.writer.unstored());
            batch.unstored = unstored - self.reported;
            match self.attempt(|store, process| process.commit(store, &batch)) {
                Ok(()) => {
                    self.reported = unstored;
                    let stored = self.writer.state().end_batch(None);
                    drop(stored);
                    self.release_late_calls();
                    self.sweep_if_due();
                }
                Err(cause) => {
                    self.failed(&batch, &cause);
                    thread::sleep(
                        PAUSE.saturating_sub(started.elapsed()).min(if cause.may_pass() {
                            PAUSE
                        } else {
                            SHORT_PAUSE
                        }),
                    );
                }
            }
        }
        self.close();
    }

    /// `None` when it is time to close the store.
    fn next_batch(&mut self) -> Option<Batch> {
        let (shared, mut state) = (&self.writer.0, self.writer.state());
        loop {
            let now = Instant::now();
            state = match state.next_batch_at(now) {
                Some(at) if at <= now => break,
                Some(at) => {
                    shared
                        .work
                        .wait_timeout(state, at - now)
                        .unwrap_or_else(PoisonError::into_inner)
                        .0
                }
                None => shared.work.wait(state).unwrap_or_else(PoisonError::into_inner),
            };
        }
        if state.closed_by.is_some() && !state.has_records() {
            let is_first = self.closing_since.is_none();
            let since = *self.closing_since.get_or_insert_with(Instant::now);
            let is_late = state.is_down || since.elapsed() >= WAIT;
            if !state.has_debts() || !is_first && is_late && state.last_fault.is_some() {
                return None;
            }
        }
        if !state.is_watched {
            shared.watch.notify_all();
        }
        Some(state.start_batch(Instant::now()))
    }

    fn attempt<T>(
        &mut self,
        work: impl FnOnce(&Store, &mut Process) -> Result<T, Cause>,
    ) -> Result<T, Cause> {
        let run = || {
            let store = match &mut self.store {
                Some(store) => store,
                None => self.store.insert(Store::open(&self.address, Access::Write)?),
            };
            store.be_impatient()?;
            work(store, &mut self.process)
        };
        // A panic would leave the store busy, and the batch to be tried for ever.
        let done = catch_unwind(AssertUnwindSafe(run)).unwrap_or(Err(Cause::Panicked));
        if let Err(cause) = &done {
            self.store.take_if(|_| cause.needs_new_connection());
            // The others may have been shut out too, and need time to give a sign of life.
            self.next_sweep = Instant::now() + LEASE;
        }
        done
    }

    fn failed(&self, batch: &Batch, cause: &Cause) {
        let mut state = self.writer.state();
        let events = state.end_batch(Some(cause.to_string().into()));
        let (kept, mut lost) =
            if cause.may_pass() { (events, Vec::new()) } else { (Vec::new(), events) };
        state.put_back(kept, &batch.strikes);
        lost.extend(state.take_overdue(Instant::now()));
        drop(state);
        self.writer.give_up(lost, cause, cause.may_pass());
    }

    /// A store that works but is far behind still gets every record. Those whose calls cannot
    /// wait for it go to the log as well, in case the process dies first.
    fn release_late_calls(&self) {
        let (mut state, now) = (self.writer.state(), Instant::now());
        if !state.urgent.first().is_some_and(|oldest| oldest.is_overdue(now)) {
            return;
        }
        let late = state.urgent.take_if(|pending| pending.is_overdue(now));
        drop(state);
        for mut pending in late {
            let is_record = matches!(pending.event.news, News::Ended(..));
            let message = if is_record { log::LATE } else { log::UNWRITTEN };
            log::record(&pending, message, self.writer.name(), &"the store is behind");
            pending.receipt = Default::default();
            let refused = self.writer.state().unhurried.offer(pending, LANE_BYTES);
            if refused.is_some() && is_record {
                self.writer.count_unstored();
            }
        }
    }

    /// Runs work that no event waits for, where the watcher can see if it hangs.
    fn watched<T>(
        &mut self,
        work: impl FnOnce(&Store, &mut Process) -> Result<T, Cause>,
    ) -> Option<T> {
        self.writer.state().busy_since = Some(Instant::now());
        self.writer.0.watch.notify_all();
        let done = self.attempt(work);
        self.writer.state().busy_since = None;
        done.ok()
    }

    /// Whoever reads the queue does this too, but may lack the right to write.
    fn sweep_if_due(&mut self) {
        if Instant::now() >= self.next_sweep
            && self.watched(|store, _| books::sweep_once(store)) == Some(false)
        {
            self.next_sweep = Instant::now() + LEASE;
        }
    }

    fn close(&mut self) {
        let unstored = self.writer.unstored() - self.reported;
        if unstored > 0 {
            // Only a count is at stake: the records themselves are in the log.
            self.watched(|store, process| {
                process.commit(store, &Batch { unstored, ..Batch::default() })
            });
        }
        // If this fails, its effects are in doubt once it has been silent for long enough.
        if self.writer.state().had_effects {
            let until = Instant::now() + WAIT;
            let is_worth_trying =
                |writer: &Writer| !writer.state().is_down && Instant::now() < until;
            while self.watched(|store, process| process.end(store)).is_none()
                && is_worth_trying(&self.writer)
            {
                thread::sleep(PAUSE);
            }
            while is_worth_trying(&self.writer)
                && self.watched(|store, _| books::sweep_once(store)) == Some(true)
            {}
        }
        self.writer.state().busy_since = Some(Instant::now());
        self.store = None;
        self.writer.state().finished = true;
        self.writer.0.watch.notify_all();
    }
}
