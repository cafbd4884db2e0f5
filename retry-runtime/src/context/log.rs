//! What the calls inside one call have reported to it.

use std::{
    collections::BTreeMap,
    mem,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use super::{
    effects::Effects,
    give_up::{GaveUp, GiveUp},
};
use crate::{
    record::{CallId, Unstored},
    rules::Inside,
};

/// An attempt may run for ever, so it keeps only the latest kinds of failure, and so many functions.
const MOST_GIVE_UPS: usize = 64;
const MOST_REMEMBERED: usize = 10_000;

/// One log serves all of a call's attempts, since none starts while work of an earlier one is running.
#[derive(Default)]
pub struct Log(Mutex<Entries>);

impl Log {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub(crate) struct Entries {
    pub(super) attempt: u32,
    pub(super) running: usize,
    pub(super) makes_keys: bool,
    pub now: Attempted,
    pub effects: Effects,
    gave_up_now: BTreeMap<CallId, GaveUp>,
    gave_up_before: BTreeMap<CallId, GaveUp>,
    /// The records that this call will wait for in place of the calls inside it.
    pub(super) unstored: Unstored,
    /// Once the call has ended, whether it succeeded.
    pub(super) succeeded: Option<bool>,
}

/// What happened inside one attempt.
#[derive(Default)]
pub(crate) struct Attempted {
    pub inside: Inside,
    /// Each with whether it came in the latest poll.
    pub give_ups: Vec<(GiveUp, bool)>,
    /// The end of a hint that an inner call was cut off in.
    pub not_before: Option<Instant>,
}

impl Entries {
    pub fn begin_poll(&mut self) {
        self.now.give_ups.iter_mut().for_each(|(_, is_recent)| *is_recent = false);
    }

    pub fn note_give_up(&mut self, give_up: GiveUp) {
        let give_ups = &mut self.now.give_ups;
        give_ups.retain(|(known, _)| *known != give_up);
        give_ups.truncate(MOST_GIVE_UPS - 1);
        give_ups.insert(0, (give_up, true));
    }

    pub fn remember(&mut self, id: &CallId, gave_up: &GaveUp) {
        if self.gave_up_now.len() < MOST_REMEMBERED {
            self.gave_up_now.extend(self.aliases(id).map(|id| (id, gave_up.clone())));
        }
    }

    pub fn recall(&self, id: &CallId) -> Option<GaveUp> {
        self.aliases(id).find_map(|id| self.gave_up_before.get(&id).cloned())
    }

    pub fn forgive(&mut self, id: impl FnOnce() -> CallId) {
        if !self.gave_up_before.is_empty() {
            self.aliases(&id()).for_each(|id| _ = self.gave_up_before.remove(&id));
        }
    }

    /// If the attempt made a key, the next may know a call only by its function.
    fn aliases(&self, id: &CallId) -> impl Iterator<Item = CallId> + use<> {
        let keyless = || CallId { function: id.function.clone(), idempotency_key: None };
        let is_fresh = self.now.inside.fresh_key || self.makes_keys;
        [id.clone()].into_iter().chain(is_fresh.then(keyless))
    }

    /// Whether a failure of this call would leave an effect that no record tells of.
    pub const fn hides_effect(&self) -> bool {
        self.effects.any_succeeded() || self.running > 0
    }

    /// Closes the log, and gives the records that are left to wait for.
    pub fn end(&mut self, succeeded: bool) -> Unstored {
        self.succeeded = Some(succeeded);
        mem::take(&mut self.unstored)
    }

    /// Closes a failed attempt. With `remembers`, what gave up in it gets no retries in the next.
    pub fn end_attempt(&mut self, own_key: Option<&str>, remembers: bool) -> Attempted {
        let mut attempted = mem::take(&mut self.now);
        attempted.inside.unprotected_effect |= self.running > 0;
        // The call's own key was made outside it.
        attempted.inside.fresh_key &= !own_key.is_some_and(|key| self.effects.all_have_key(key));
        let gave_up = mem::take(&mut self.gave_up_now);
        if remembers && self.gave_up_before.len() < MOST_REMEMBERED {
            self.gave_up_before.extend(gave_up);
        }
        self.attempt += 1;
        attempted
    }
}
