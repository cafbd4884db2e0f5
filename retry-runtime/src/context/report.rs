//! How code reports to the attempts around it.

use std::sync::Arc;

use super::{
    effects::Trace,
    give_up::Remembered,
    log::{Entries, Log},
    stack::{is_inside, known_logs, logs},
};
use crate::{
    model::{Allowances, Tokens},
    record::{CallId, Unstored, Within},
    time::Instant,
};

pub(crate) fn each_log(mut report: impl FnMut(&mut Entries)) {
    if is_inside() {
        logs().iter().for_each(|log| report(&mut log.lock()));
    }
}

pub(crate) fn note_fresh_key() {
    each_log(|log| log.now.inside.fresh_key = true);
}

/// Reports to the nearest attempt around this code, if there is one.
pub(crate) fn innermost(report: impl FnOnce(&mut Entries)) {
    if is_inside() {
        call_logs().last().inspect(|log| report(&mut log.lock()));
    }
}

/// The logs around this code, without those of `failover`.
pub(crate) fn call_logs() -> Vec<Arc<Log>> {
    without_seats(logs())
}

pub(crate) fn without_seats(mut logs: Vec<Arc<Log>>) -> Vec<Arc<Log>> {
    logs.retain(|log| log.lock().seat.is_none());
    logs
}

/// A call with no upstream passes it on in the same way.
pub(crate) fn note_allowances(allowances: Allowances) {
    innermost(|log| log.allowances = Some(allowances));
}

/// A call that succeeds passes them on in the same way, since the attempt around it may yet fail.
#[inline]
pub(crate) fn note_tokens(tokens: Tokens) {
    if !tokens.is_zero() {
        innermost(|log| log.now.tokens = log.now.tokens.plus(tokens));
    }
}

/// Begins a body that names a maker of random ids. The keys of the effects inside it are taken to be
/// new each time, for its own call and those around.
pub fn makes_keys() {
    innermost(|log| log.makes_keys = true);
}

/// How this function ended in an earlier attempt of a call around it, unless it has succeeded since.
pub(crate) fn gave_up_before(id: &CallId, now: Instant) -> Option<Remembered> {
    known_logs().iter().filter_map(|log| log.lock().recall(id, now)).max_by_key(|it| it.retries)
}

/// Leaves the wait for `unstored` to the call around this one, so that it costs that call no time limit.
pub(crate) fn hand_over(unstored: &mut Unstored) {
    innermost(|outer| {
        if outer.succeeded.is_none() {
            outer.unstored.take_over(unstored);
        }
    });
}

/// Work that has begun and not ended. It stays with the attempts that it began in, wherever it goes.
pub(crate) struct Running {
    pub around: Vec<Arc<Log>>,
    effect: Option<CallId>,
    /// Known only while there is a ledger.
    pub within: Within,
    /// It began after a call around it had failed, and so is not in that call's record.
    pub is_orphan: bool,
    trace: Trace,
    is_keyed: bool,
}

impl Running {
    /// `effect` is `None` for work that may or may not hold one.
    pub fn begin(effect: Option<CallId>) -> Self {
        let (around, mut is_fresh, mut is_orphan) = (logs(), false, false);
        let mut within = Within::new();
        for log in around.iter().rev() {
            let log = &mut *log.lock();
            log.running += 1;
            is_orphan |= log.succeeded == Some(false);
            is_fresh |= log.makes_keys;
            if let Some(CallId { function, idempotency_key }) = log.books.effect.clone() {
                within.insert(0, (function, idempotency_key));
            }
            if let Some(id) = &effect {
                log.effects.began(id, log.attempt);
                log.now.inside.fresh_key |= is_fresh;
            }
        }
        Self { around, effect, within, is_orphan, trace: Trace::Nothing, is_keyed: false }
    }

    /// Whether the attempts around this code are those that the work began in.
    pub fn is_here(&self) -> bool {
        known_logs().iter().map(Arc::as_ptr).eq(self.around.iter().map(Arc::as_ptr))
    }

    /// Whether this effect succeeded in an earlier attempt, so that no refusal now shows it undone.
    pub fn succeeded_before(&self) -> bool {
        self.around.iter().map(|log| log.lock()).any(|log| {
            self.effect.as_ref().is_some_and(|id| log.effects.succeeded_before(id, log.attempt))
        })
    }

    pub fn end(mut self, trace: Trace, is_keyed: bool) {
        (self.trace, self.is_keyed) = (trace, is_keyed);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        for log in &self.around {
            let mut log = log.lock();
            log.running -= 1;
            if let Some(id) = &self.effect {
                let is_protected = self.is_keyed && !log.now.inside.fresh_key;
                log.effects.ended(id, &self.within, self.trace, is_protected);
            }
            let applied = self.trace != Trace::Nothing;
            log.now.inside.keyed_effect |= applied && self.is_keyed;
            log.now.inside.unprotected_effect |= applied && !self.is_keyed;
        }
    }
}
