//! How code reports to the attempts around it.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use super::{
    effects::Trace,
    give_up::GaveUp,
    log::{Entries, Log},
    stack::{Around, is_inside, known_logs},
};
use crate::record::{CallId, Unstored};

pub(crate) fn each_log(mut report: impl FnMut(&mut Entries)) {
    if is_inside() {
        Around::current().logs.iter().for_each(|log| report(&mut log.lock()));
    }
}

pub(crate) fn note_fresh_key() {
    each_log(|log| log.now.inside.fresh_key = true);
}

/// How this function ended in an earlier attempt of a call around it, unless it has succeeded since.
pub(crate) fn gave_up_before(id: &CallId) -> Option<GaveUp> {
    known_logs().iter().find_map(|log| log.lock().gave_up_before.get(id).cloned())
}

/// Leaves the wait for `unstored` to the call around this one, so that it costs that call no time limit.
pub(crate) fn hand_over(unstored: &mut Unstored) {
    if let Some(outer) = Around::current().logs.last() {
        let mut outer = outer.lock();
        if !outer.has_ended {
            outer.unstored.take_over(unstored);
        }
    }
}

/// Work that has begun and not ended. It stays with the attempts that it began in, wherever it goes.
pub(crate) struct Running {
    pub(super) around: Around,
    effect: Option<CallId>,
    trace: Trace,
    is_keyed: bool,
}

impl Running {
    /// `effect` is `None` for work that may or may not hold one.
    pub fn begin(effect: Option<CallId>) -> Self {
        let around = Around::current();
        for (index, log) in around.logs.iter().enumerate() {
            let log = &mut *log.lock();
            log.running += 1;
            if let Some(id) = &effect {
                log.effects.began(id, log.attempt);
                log.now.inside.fresh_key |= index < around.key_makers;
            }
        }
        Self { around, effect, trace: Trace::Nothing, is_keyed: false }
    }

    /// Whether the attempts around this code are those that the work began in.
    pub fn is_here(&self) -> bool {
        known_logs().iter().map(Arc::as_ptr).eq(self.around.logs.iter().map(Arc::as_ptr))
    }

    pub fn end(mut self, trace: Trace, is_keyed: bool) {
        (self.trace, self.is_keyed) = (trace, is_keyed);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        for log in &self.around.logs {
            let mut log = log.lock();
            log.running -= 1;
            if let Some(id) = &self.effect {
                log.effects.ended(id, self.trace);
            }
            let applied = self.trace != Trace::Nothing;
            log.now.inside.keyed_effect |= applied && self.is_keyed;
            log.now.inside.unprotected_effect |= applied && !self.is_keyed;
        }
    }
}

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
        let around = if is_inside() { Around::current().logs } else { Vec::new() };
        Self { is_set: AtomicBool::new(false), around }
    }

    #[inline]
    pub fn set(&self) {
        // A retry from outside would repeat the output just as well.
        if !self.is_set.swap(true, Relaxed) {
            self.around.iter().for_each(|log| log.lock().now.inside.committed = true);
        }
        each_log(|log| log.now.inside.committed = true);
    }

    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        self.is_set.load(Relaxed)
    }
}
