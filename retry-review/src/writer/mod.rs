//! The callers' side of the thread that commits, so that no caller's thread touches the disk or the
//! network. A second thread watches it, in case the store never answers.

mod lane;
mod log;
mod state;
mod worker;

use std::{
    fmt::Display,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use retry_runtime::{
    Record,
    review::{Began, Ended, Ledger, Receipt, Sink},
};

use crate::{
    books::News,
    db::{Address, Store},
    error::Cause,
    time,
};
use lane::Pending;
use state::{State, WAIT};
use worker::Worker;

/// How often a busy writer is checked on.
const TICK: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub(crate) struct Writer(Arc<Shared>);

struct Shared {
    name: String,
    state: Mutex<State>,
    /// One for each thread, so that a commit does not wake the watcher.
    work: Condvar,
    watch: Condvar,
    unstored: AtomicU64,
}

impl Writer {
    /// Starts the threads, and returns the watcher, which always ends after `close`. Given no open
    /// store, it opens one when the first event comes.
    pub(crate) fn start(
        address: Address,
        store: Option<Store>,
    ) -> Result<(Self, JoinHandle<()>), Cause> {
        let (state, work, watch, unstored) = Default::default();
        let writer = Self(Arc::new(Shared { name: address.name(), state, work, watch, unstored }));
        let mut worker = Worker::new(writer.clone(), address, store);
        spawn("retry-review", move || worker.run())?;
        let watched = writer.clone();
        let watcher = spawn("retry-watch", move || watched.watch());
        Ok((writer.clone(), watcher.inspect_err(|_| _ = writer.close())?))
    }

    /// Lets the threads end once all is stored, and says whether any record or effect came.
    ///
    /// Other threads run on for a moment after `main` drops its guard. The effects that they begin
    /// could not be written down, so they are held until `release`.
    pub(crate) fn close(&self) -> bool {
        let mut state = self.state();
        state.closed_by = Some(thread::current().id());
        state.held = state.had_effects.then(Vec::new);
        self.0.work.notify_all();
        self.0.watch.notify_all();
        state.used
    }

    pub(crate) fn holds_effects(&self) -> bool {
        self.state().held.is_some()
    }

    pub(crate) fn release(&self) {
        self.state().held = None;
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn unstored(&self) -> u64 {
        self.0.unstored.load(Relaxed)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, news: News, receipt: Receipt) {
        let mut state = self.state();
        if let Some(closer) = state.closed_by {
            let is_held = matches!(news, News::Began(_)) && closer != thread::current().id();
            return state
                .held
                .iter_mut()
                .filter(|_| is_held)
                .zip([receipt])
                .for_each(|(held, it)| held.push(it));
        }
        let before = (state.has_records(), state.has_debts());
        let refused = state.add(news, receipt);
        let has_new_work =
            state.busy_since.is_none() && (state.has_records(), state.has_debts()) != before;
        drop(state);
        if has_new_work {
            self.0.work.notify_one();
        }
        if let Some((pending, cause)) = refused {
            self.give_up([pending], &cause, true);
        }
    }

    /// Logs the events that a hung store keeps waiting. Once closed, it leaves such a store behind.
    fn watch(&self) {
        loop {
            let is_idle =
                |state: &mut State| state.busy_since.is_none() && state.closed_by.is_none();
            let busy = self.0.watch.wait_while(self.state(), |state| {
                state.is_watched = !is_idle(state);
                !state.is_watched
            });
            let busy = busy.unwrap_or_else(PoisonError::into_inner);
            let woken = self.0.watch.wait_timeout_while(busy, TICK, |state| !state.finished);
            let mut state = woken.unwrap_or_else(PoisonError::into_inner).0;
            if state.finished {
                return;
            }
            let is_hung = state.busy_since.is_some_and(|since| since.elapsed() >= WAIT);
            state.is_down |= is_hung;
            if !state.is_down && state.last_fault.is_none() {
                continue;
            }
            let overdue = state.take_overdue(Instant::now());
            let is_over = is_hung && state.closed_by.is_some() && state.is_settled();
            let cause = state.last_fault.clone().filter(|_| !is_hung);
            drop(state);
            self.give_up(
                overdue,
                &cause
                    .as_deref()
                    .unwrap_or("the store does not answer, and may yet take this record"),
                true,
            );
            if is_over {
                return;
            }
        }
    }

    /// With `may_pass`, effects and failing jobs are still stored once the store works again.
    fn give_up(
        &self,
        events: impl IntoIterator<Item = Pending>,
        cause: &dyn Display,
        may_pass: bool,
    ) {
        for pending in events {
            match pending.event.news {
                _ if pending.due.is_none() => {}
                News::Began(_) => log::record(&pending, log::UNWRITTEN, self.name(), cause),
                News::Ended(..) => {
                    self.count_unstored();
                    log::record(&pending, log::UNSTORED, self.name(), cause);
                }
            }
            self.state().owe(pending, may_pass);
            self.0.work.notify_one();
        }
    }

    fn count_unstored(&self) {
        self.0.unstored.fetch_add(1, Relaxed);
        #[cfg(feature = "metrics")]
        metrics::counter!("retry_unstored_total").increment(1);
        #[cfg(feature = "metrics024")]
        metrics024::counter!("retry_unstored_total").increment(1);
    }
}

impl Sink for Writer {
    fn accept(&self, record: &Record, receipt: Receipt) {
        let times = record
            .failures()
            .iter()
            .map(|it| it.took().unwrap_or_default().saturating_add(it.waited()));
        let took = times.fold(Duration::ZERO, Duration::saturating_add);
        let ended = record.started_at().checked_add(took).unwrap_or(record.started_at());
        self.add(News::Ended(record.clone().into(), time::millis(ended)), receipt);
    }
}

impl Ledger for Writer {
    fn began(&self, effect: &Began, receipt: Receipt) {
        self.add(News::Began(effect.clone()), receipt);
    }

    fn ended(&self, call: &Ended, receipt: Receipt) {
        self.add(News::Ended(call.clone(), time::now()), receipt);
    }
}

fn spawn(name: &str, mut run: impl FnMut() + Send + 'static) -> Result<JoinHandle<()>, Cause> {
    // A subscriber that panics must not leave later calls with no writer.
    let run = move || while catch_unwind(AssertUnwindSafe(&mut run)).is_err() {};
    Ok(thread::Builder::new().name(name.into()).spawn(run)?)
}
