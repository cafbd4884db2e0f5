//! The review queue, for a program.

use std::{fmt, path::Path, sync::mpsc, thread, time::Duration};

use tokio::sync::oneshot;

use crate::{
    Error, Finding, Item, Reconciled,
    books::{self, OPEN},
    db::{Access, Address, Store},
    error::Cause,
    item::{self, COLUMNS, OPEN_ORDER},
    reconcile,
};

/// Longer than a service takes to finish a request whose client has gone.
const MIN_AGE: Duration = Duration::from_secs(60);

type Job = Box<dyn FnOnce(&mut Connection) + Send>;

/// Lists and resolves the items of a store, as the tool does, and settles doubts by asking the service.
///
/// Its store is on a thread of its own, so it can be used inside any runtime or none.
pub struct Queue {
    address: Address,
    jobs: mpsc::Sender<Job>,
    min_age: Duration,
}

impl Queue {
    /// Opens the store that [`install`](crate::install) has made at this path or URL.
    ///
    /// # Errors
    ///
    /// If there is none, or it cannot be reached or written, or has a newer schema.
    pub fn open(store: impl AsRef<Path>) -> Result<Self, Error> {
        let address = Address::parse(store.as_ref())?.fixed();
        let (jobs, received) = mpsc::channel::<Job>();
        let mut connection = Connection { address: address.clone(), store: None };
        let run = move || received.into_iter().for_each(|job| job(&mut connection));
        let spawned = thread::Builder::new().name("retry-queue".into()).spawn(run);
        spawned.map_err(|error| address.error(error.into()))?;
        let queue = Self { address, jobs, min_age: MIN_AGE };
        queue.run_blocking(|_| Ok(())).map(|()| queue)
    }

    /// Sets how long ago an item's latest call must have ended for [`reconcile`](Self::reconcile) to
    /// ask about it. The default is a minute. Until then the service may still be working on it.
    #[must_use]
    pub const fn min_age(mut self, age: Duration) -> Self {
        self.min_age = age;
        self
    }

    /// The open items: those in doubt first, then the oldest. It blocks.
    ///
    /// # Errors
    ///
    /// If the store cannot be read.
    pub fn list(&self) -> Result<Vec<Item>, Error> {
        self.run_blocking(|store| {
            books::sweep(store)?;
            let sql = format!("SELECT {COLUMNS} FROM records WHERE {OPEN} ORDER BY {OPEN_ORDER}");
            store.all(&sql, &[], Item::from_row)?.into_iter().collect()
        })
    }

    /// Closes an item, with a note of what was found or done. It blocks.
    ///
    /// # Errors
    ///
    /// If the item is not open, or the store cannot be written.
    pub fn resolve(&self, id: i64, note: &str) -> Result<(), Error> {
        let note = note.to_owned();
        self.run_blocking(move |store| {
            item::close_all(store, vec![id], &note, |_| String::new()).map(drop)
        })
    }

    /// Asks about each effect of `function` that is in doubt, one at a time, and closes the function's
    /// own items. A job around such an effect loses its doubt, and stays open to be run again. The name is read as the tool's `--function` is.
    ///
    /// `ask` should look the item's key up with the service and bring your own data into line,
    /// including running a job again that was not applied. It is asked again if the process dies first.
    /// The [guide](https://docs.rs/retry-runtime/latest/retry_runtime/guide/review/index.html#reconciling) has an example.
    ///
    /// # Errors
    ///
    /// If the name fits several functions, or the store fails. Earlier answers are kept.
    pub async fn reconcile<F: Future<Output = Finding>>(
        &self,
        function: &str,
        mut ask: impl FnMut(Item) -> F,
    ) -> Result<Reconciled, Error> {
        let (typed, mut found) = (function.to_owned(), Reconciled::default());
        let (function, ids) = self.run(move |store| reconcile::candidates(store, &typed)).await?;
        // With no minimum, the clocks of two machines need not agree.
        let min_age = i64::try_from(self.min_age.as_millis()).unwrap_or(i64::MAX);
        let min_age = if min_age == 0 { i64::MIN } else { min_age };
        for id in ids {
            let function = function.clone();
            let questions =
                self.run(move |store| reconcile::questions(store, id, &function, min_age)).await?;
            found.young += u64::from(questions.is_none());
            for item in questions.into_iter().flatten() {
                let finding = ask(item.clone()).await;
                *match finding {
                    Finding::Applied => &mut found.applied,
                    Finding::NotApplied => &mut found.not_applied,
                    Finding::Unsure => &mut found.unsure,
                } += 1;
                if finding != Finding::Unsure {
                    self.run(move |store| {
                        reconcile::settle(store, &item, finding == Finding::Applied)
                    })
                    .await?;
                }
            }
        }
        Ok(found)
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl Fn(&Store) -> Result<T, Cause> + Send + 'static,
    ) -> Result<T, Error> {
        let (answer, answered) = oneshot::channel();
        _ = self.jobs.send(Box::new(move |connection| _ = answer.send(connection.run(work))));
        answered.await.unwrap_or(Err(Cause::Panicked)).map_err(|cause| self.address.error(cause))
    }

    fn run_blocking<T: Send + 'static>(
        &self,
        work: impl Fn(&Store) -> Result<T, Cause> + Send + 'static,
    ) -> Result<T, Error> {
        let (answer, answered) = mpsc::channel();
        _ = self.jobs.send(Box::new(move |connection| _ = answer.send(connection.run(work))));
        answered.recv().unwrap_or(Err(Cause::Panicked)).map_err(|cause| self.address.error(cause))
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").field("store", &self.address.name()).finish_non_exhaustive()
    }
}

struct Connection {
    address: Address,
    store: Option<Store>,
}

impl Connection {
    fn run<T>(&mut self, work: impl Fn(&Store) -> Result<T, Cause>) -> Result<T, Cause> {
        // A connection that has lain idle may have been closed.
        match self.store.as_ref().map(&work) {
            Some(Err(cause)) if cause.may_pass() => self.store = None,
            Some(done) => return done,
            None => {}
        }
        work(self.store.insert(Store::open(&self.address, Access::Write)?))
    }
}
