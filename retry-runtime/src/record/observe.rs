//! Gives a caller the records of its own calls.

use std::{
    cell::{Cell, RefCell},
    mem,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::account::Record;
use crate::{model::Verdict, time::around_polls};

/// Until this process has had a sink or an observer, one load rules both out.
static HAS_HAD_READER: AtomicBool = AtomicBool::new(false);

thread_local! {
    static OBSERVERS: RefCell<Vec<Arc<dyn Observer>>> = const { RefCell::new(Vec::new()) };
    /// Whether `OBSERVERS` holds any. It is quicker to read, having no destructor.
    static IS_OBSERVED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `future`, and returns the records of the calls inside it, in order of ending.
///
/// A call is inside if `future` polls it; spawned work is only through
/// [`in_this_attempt`](crate::in_this_attempt). Sinks still get every record.
///
/// ```
/// use retry_runtime::{Outcome, observe, retry};
/// use std::io;
///
/// #[retry(effect = "pure")]
/// async fn read() -> io::Result<u8> {
///     Err(io::ErrorKind::PermissionDenied.into())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let (result, records) = observe(read()).await;
/// assert!(result.is_err());
/// assert_eq!(records[0].outcome(), Outcome::Deterministic);
/// # }
/// ```
pub async fn observe<F: IntoFuture>(future: F) -> (F::Output, Vec<Record>) {
    watch(future).await
}

/// [`observe`] for blocking code.
pub fn observe_blocking<T>(work: impl FnOnce() -> T) -> (T, Vec<Record>) {
    let records = Arc::new(Mutex::default());
    let output = Observers(vec![records.clone()]).around(work);
    (output, mem::take(&mut *locked::<Vec<Record>>(&records)))
}

/// What is kept of the records that an observer is told of.
pub(super) trait Keep: Default + Send + 'static {
    /// `returned` is the verdict on the error that the call gave. `is_new` is false
    /// for a doubt that an earlier attempt around the call has filed already.
    fn keep(&mut self, record: &Record, returned: Option<&Verdict>, is_new: bool);
}

impl Keep for Vec<Record> {
    fn keep(&mut self, record: &Record, _: Option<&Verdict>, is_new: bool) {
        self.extend(is_new.then(|| record.clone()));
    }
}

pub(super) async fn watch<F: IntoFuture, K: Keep>(future: F) -> (F::Output, K) {
    let kept = Arc::new(Mutex::<K>::default());
    let observers = Observers(vec![kept.clone()]);
    let output = around_polls(future, |poll| observers.around(poll)).await;
    (output, mem::take(&mut *locked(&kept)))
}

trait Observer: Send + Sync {
    fn tell(&self, record: &Record, returned: Option<&Verdict>, is_new: bool);
}

impl<K: Keep> Observer for Mutex<K> {
    fn tell(&self, record: &Record, returned: Option<&Verdict>, is_new: bool) {
        locked(self).keep(record, returned, is_new);
    }
}

fn locked<K>(kept: &Mutex<K>) -> MutexGuard<'_, K> {
    kept.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline(always)]
pub(super) fn has_ever_had_reader() -> bool {
    HAS_HAD_READER.load(Relaxed)
}

pub(super) fn expect_reader() {
    // Reading first keeps the threads of a busy process from writing to one cache line.
    if !has_ever_had_reader() {
        HAS_HAD_READER.store(true, Relaxed);
    }
}

pub(super) fn is_observed() -> bool {
    IS_OBSERVED.get()
}

pub(crate) fn tell_observers(record: &Record, returned: Option<&Verdict>, is_new: bool) {
    if is_observed() {
        Observers::current().0.iter().for_each(|observer| observer.tell(record, returned, is_new));
    }
}

/// The observers around some code.
#[derive(Default)]
pub(crate) struct Observers(Vec<Arc<dyn Observer>>);

impl Observers {
    pub fn current() -> Self {
        Self(OBSERVERS.try_with(|all| all.borrow().clone()).unwrap_or_default())
    }

    /// Runs `work` under these observers, as well as those of this thread.
    pub fn around<T>(&self, work: impl FnOnce() -> T) -> T {
        if !self.0.is_empty() {
            expect_reader();
        }
        let mut all = Self::current();
        let is_new = |own: &&Arc<_>| !all.0.iter().any(|other| Arc::ptr_eq(own, other));
        all.0.extend(self.0.iter().filter(is_new).cloned().collect::<Vec<_>>());
        all.alone(work)
    }

    /// Runs `work` under these observers and no others.
    pub fn alone<T>(mut self, work: impl FnOnce() -> T) -> T {
        struct Restore(Observers);
        impl Drop for Restore {
            fn drop(&mut self) {
                self.0.swap_with_current();
            }
        }
        self.swap_with_current();
        let _restore = Restore(self);
        work()
    }

    fn swap_with_current(&mut self) {
        IS_OBSERVED.set(!self.0.is_empty());
        // This fails only while the thread ends.
        let _ = OBSERVERS.try_with(|all| mem::swap(&mut *all.borrow_mut(), &mut self.0));
    }
}
