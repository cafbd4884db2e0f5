//! Installs a store as one of the process's sinks.

use std::{
    fmt,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
    thread::JoinHandle,
};

use retry_runtime::{
    Record,
    review::{self, Receipt, Sink, SinkHandle},
};

use crate::{
    Error,
    error::Cause,
    store::{Access, Location, Store},
    writer::Writer,
};

/// One entry for each file, so that installing it twice does not store each record twice.
static INSTALLED: Mutex<Vec<Installed>> = Mutex::new(Vec::new());

struct Installed {
    location: Location,
    writer: Writer,
    thread: JoinHandle<()>,
    sink: SinkHandle,
    guards: usize,
}

impl Installed {
    fn start(location: Location, store: Option<Store>) -> Result<Self, Cause> {
        let (writer, thread) = Writer::start(location.path.clone(), store)?;
        let sink = review::set_sink(writer.clone());
        Ok(Self { location, writer, thread, sink, guards: 0 })
    }

    /// Flushes and closes the store, and says whether it was ever given a record.
    fn stop(self) -> bool {
        self.sink.remove();
        let used = self.writer.close();
        let _ = self.thread.join();
        used
    }
}

fn installed() -> MutexGuard<'static, Vec<Installed>> {
    INSTALLED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Creates or opens the store at `path`, and sends this process's records to it.
///
/// A record that needs review is committed before its call returns. If the store is full or
/// unwritable, or is locked or hung for two seconds, the whole record is logged as an error instead and
/// [counted](Guard::unstored). The call's result is the same either way.
///
/// ```no_run
/// let _guard = retry_review::install("review.db")?;
/// # Ok::<(), retry_review::Error>(())
/// ```
///
/// # Errors
///
/// If the file cannot be created or written, is not a review store, or has a newer schema. A file
/// that is refused is left untouched.
pub fn install(path: impl AsRef<Path>) -> Result<Guard, Error> {
    let path = path.as_ref();
    Store::open(path, Access::Create).and_then(Guard::new).map_err(|cause| Error::new(path, cause))
}

/// Keeps a store installed. Dropping it, or the last of several for one file, waits until every
/// record is stored or logged, and then closes the store. One that hangs is left open.
///
/// A guard that is dropped before its first record, as by `let _ = install(..)`, leaves the store
/// installed until the next [`install`], so that the slip loses nothing that needs review.
///
/// As a [`Sink`], it takes records from elsewhere, such as one that went to the log.
#[must_use = "keep the guard until the program ends, so that it flushes the last records"]
pub struct Guard {
    location: Location,
    writer: Writer,
}

impl Guard {
    fn new(store: Store) -> Result<Self, Cause> {
        let location = store.location.clone();
        let mut all = installed();
        for unguarded in all.extract_if(.., |entry| entry.guards == 0) {
            unguarded.stop();
        }
        let index = all.iter().position(|entry| entry.location == location).unwrap_or(all.len());
        if index == all.len() {
            all.push(Installed::start(location.clone(), Some(store))?);
        }
        all[index].guards += 1;
        Ok(Self { location, writer: all[index].writer.clone() })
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
        let mut all = installed();
        let Some(index) = all.iter().position(|entry| entry.location == self.location) else {
            return;
        };
        all[index].guards -= 1;
        if all[index].guards == 0 && !all.swap_remove(index).stop() {
            all.extend(Installed::start(self.location.clone(), None));
        }
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").field("path", &self.location.path).finish_non_exhaustive()
    }
}
