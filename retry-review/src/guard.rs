//! Installs a store as one of the process's sinks.

use std::{
    fmt,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
    time::Duration,
};

use retry_runtime::{
    Record,
    review::{self, Receipt, Sink, SinkHandle},
};

use crate::{
    Error,
    db::{Access, Address, Store},
    error::Cause,
    writer::Writer,
};

/// Ample for a runtime to shut down after `main` has dropped its guard.
const SHUTDOWN: Duration = Duration::from_secs(1);

/// One entry for each store, so that installing it twice does not store each record twice.
static INSTALLED: Mutex<Vec<Installed>> = Mutex::new(Vec::new());
/// Closed stores that still hold new effects back.
static CLOSING: Mutex<Vec<Writer>> = Mutex::new(Vec::new());

struct Installed {
    identity: String,
    address: Address,
    writer: Writer,
    thread: JoinHandle<()>,
    sink: SinkHandle,
    guards: usize,
}

impl Installed {
    fn start(identity: String, address: Address, store: Option<Store>) -> Result<Self, Cause> {
        let (writer, thread) = Writer::start(address.clone(), store)?;
        let sink = review::set_ledger(writer.clone());
        Ok(Self { identity, address, writer, thread, sink, guards: 0 })
    }

    /// Flushes and closes the store, and says whether it was ever given a record or an effect.
    fn stop(self) -> bool {
        let Self { writer, thread, sink, .. } = self;
        let used = writer.close();
        let _ = thread.join();
        if !writer.holds_effects() {
            sink.remove();
            return used;
        }
        locked(&CLOSING).push(writer.clone());
        // If there is no thread to be had, the next `install` releases them.
        let _ = thread::Builder::new().name("retry-closing".into()).spawn(move || {
            thread::sleep(SHUTDOWN);
            sink.remove();
            writer.release();
        });
        used
    }
}

fn locked<T>(list: &Mutex<T>) -> MutexGuard<'_, T> {
    list.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Creates or opens a store, and sends this process's effects and records to it. `store` is the path
/// of a SQLite file or, with the feature `postgres`, a URL that starts with `postgres://`.
///
/// An effect is written down before its first attempt, and a record that needs review is committed
/// before its call returns. If the store is full or unwritable, or does not answer for two seconds,
/// they are logged as errors instead. The call's result is the same either way.
///
/// ```no_run
/// let _guard = retry_review::install("review.db")?;
/// # Ok::<(), retry_review::Error>(())
/// ```
///
/// # Errors
///
/// If the store cannot be reached, created or written, is not a review store, or has a newer
/// schema. One that is refused is left untouched.
pub fn install(store: impl AsRef<Path>) -> Result<Guard, Error> {
    let address = Address::parse(store.as_ref())?;
    // The driver has a runtime of its own, which cannot run on the thread of the caller's.
    let opened = thread::scope(|scope| {
        let opening =
            thread::Builder::new().spawn_scoped(scope, || Store::open(&address, Access::Create))?;
        opening.join().unwrap_or(Err(Cause::Panicked))
    });
    opened
        .and_then(|store| Guard::new(address.fixed(), store))
        .map_err(|cause| address.error(cause))
}

/// Keeps a store installed. Dropping it, or the last of several for one file, waits until every
/// record is stored or logged, puts the effects still in flight in doubt, and then closes the store.
/// One that hangs is left open.
///
/// A guard that is dropped before its first record or effect, as by `let _ = install(..)`, leaves the store
/// installed until the next [`install`], so that the slip loses nothing that needs review.
///
/// As a [`Sink`], it takes records from elsewhere, such as one that went to the log.
#[must_use = "keep the guard until the program ends, so that it flushes the last records"]
pub struct Guard {
    identity: String,
    writer: Writer,
}

impl Guard {
    fn new(address: Address, store: Store) -> Result<Self, Cause> {
        let (identity, mut all) = (store.identity(), locked(&INSTALLED));
        let index = all.iter().position(|entry| entry.identity == identity).unwrap_or(all.len());
        if index == all.len() {
            all.push(Installed::start(identity.clone(), address, Some(store))?);
        }
        all[index].guards += 1;
        let writer = all[index].writer.clone();
        for unguarded in all.extract_if(.., |entry| entry.guards == 0) {
            unguarded.stop();
        }
        locked(&CLOSING).drain(..).for_each(|closed| closed.release());
        Ok(Self { identity, writer })
    }

    /// How many records have gone to the log because they could not be stored.
    #[must_use]
    pub fn unstored(&self) -> u64 {
        self.writer.unstored()
    }
}

impl Sink for Guard {
    fn accept(&self, record: &Record, receipt: Receipt) {
        self.writer.accept(record, receipt);
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let mut all = locked(&INSTALLED);
        let Some(index) = all.iter().position(|entry| entry.identity == self.identity) else {
            return;
        };
        all[index].guards -= 1;
        let address = all[index].address.clone();
        if all[index].guards == 0 && !all.swap_remove(index).stop() {
            all.extend(Installed::start(self.identity.clone(), address, None));
        }
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").field("store", &self.writer.name()).finish_non_exhaustive()
    }
}
