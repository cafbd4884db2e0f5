//! Rules out any retry of an attempt and of those around it, from whatever thread.

use std::{
    collections::HashSet,
    sync::{
        Arc, LazyLock, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use super::{
    log::Log,
    report::each_log,
    stack::{is_inside, logs},
};

/// What `commit!()` sets. It knows the attempts around its call, since it may be set on any thread.
#[derive(Default)]
pub struct Commit {
    is_set: AtomicBool,
    around: Vec<Arc<Log>>,
}

impl Commit {
    #[inline]
    #[must_use]
    pub fn new() -> Self {
        let around = if is_inside() { logs() } else { Vec::new() };
        Self { is_set: AtomicBool::new(false), around }
    }

    #[inline]
    pub fn set(&self) {
        // A retry from outside would repeat the output just as well.
        if !self.is_set.swap(true, Relaxed) {
            self.around.iter().for_each(|log| log.lock().now.inside.committed = true);
            each_log(|log| log.now.inside.committed = true);
        }
    }

    #[inline]
    pub fn is_set(&self) -> bool {
        self.is_set.load(Relaxed)
    }
}

/// The attempts that have committed by number and not yet been asked. With it, a value that owns its way
/// to commit needs no allocation.
static COMMITTED: LazyLock<Mutex<HashSet<u64>>> = LazyLock::new(Mutex::default);
static IS_EVER_USED: AtomicBool = AtomicBool::new(false);

fn committed() -> MutexGuard<'static, HashSet<u64>> {
    COMMITTED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A [`Commit`] that is set by its number.
pub(crate) struct NumberedCommit {
    pub number: u64,
    commit: Commit,
}

impl NumberedCommit {
    #[inline]
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { number: NEXT.fetch_add(1, Relaxed), commit: Commit::new() }
    }

    pub fn set(number: u64) {
        IS_EVER_USED.store(true, Relaxed);
        committed().insert(number);
        each_log(|log| log.now.inside.committed = true);
    }

    #[inline]
    pub fn is_set(&self) -> bool {
        if IS_EVER_USED.load(Relaxed) && committed().remove(&self.number) {
            self.commit.set();
        }
        self.commit.is_set()
    }
}

impl Drop for NumberedCommit {
    #[inline]
    fn drop(&mut self) {
        self.is_set();
    }
}
