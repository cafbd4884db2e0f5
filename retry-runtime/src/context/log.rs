//! What the calls inside one call have reported to it.

use std::{
    collections::HashMap,
    mem,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use super::{
    books::Books,
    effects::Effects,
    give_up::{GiveUp, Remembered},
    seat::Seat,
};
use crate::{
    model::{Allowances, Class, Effect, Tokens, Verdict},
    record::{CallId, Unstored},
    rules::{Inside, Settings},
    time::Instant,
};

/// An attempt may run for ever, so it keeps only the latest failures, and so many functions.
const MOST_GIVE_UPS: usize = 64;
const MOST_REMEMBERED: usize = 10_000;
/// In an attempt that runs for days, a failure this much later is a new one.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);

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
    pub attempt: u32,
    pub(super) running: usize,
    pub(super) makes_keys: bool,
    pub now: Attempted,
    pub effects: Effects,
    pub books: Books,
    pub seat: Option<Box<Seat>>,
    /// Known once a poll has ended.
    pub owner: Option<Owner>,
    /// Work on another thread may ask for the owner while that poll goes on.
    #[cfg(feature = "middleware")]
    pub has_spawned: bool,
    /// From the latest response, until the call's upstream is told.
    pub allowances: Option<Allowances>,
    gave_up_now: HashMap<CallId, Memory>,
    gave_up_before: HashMap<CallId, Memory>,
    /// The records that this call will wait for in place of the calls inside it.
    pub(super) unstored: Unstored,
    /// Once the call has ended, whether it succeeded.
    pub(super) succeeded: Option<bool>,
}

/// What an inner call may need to know of one around it.
#[derive(Clone)]
#[cfg_attr(not(feature = "middleware"), expect(dead_code, reason = "only the client reads it all"))]
pub(crate) struct Owner {
    pub effect: Effect,
    pub retries: u32,
    /// Only if the call is effectful.
    pub key: Option<String>,
}

/// Calls with one name and key may be different work, so an attempt holds back only as many as gave up.
struct Memory {
    gave_up: Remembered,
    calls: usize,
    matched: usize,
}

/// What happened inside one attempt.
#[derive(Default)]
pub(crate) struct Attempted {
    pub inside: Inside,
    /// Each with whether it came in the latest poll.
    pub give_ups: Vec<(GiveUp, bool)>,
    /// The end of a hint that an inner call was cut off in.
    pub not_before: Option<Instant>,
    /// The body itself has had an answer that was no refusal.
    pub was_answered: bool,
    /// A request of ours lacked the call's key.
    pub left_key_out: bool,
    /// The tag of the status that our client has just returned, and its verdict on the whole response.
    pub judged: Option<(String, Verdict)>,
    pub tokens: Tokens,
    /// An inner call has had to wait, so the attempt is not slow by chance.
    pub has_waited: bool,
}

impl Attempted {
    /// `error_for_status` drops the hint and the provider's code, which our client has read.
    pub fn judged(&self, bare: &Verdict) -> Option<&Verdict> {
        let (tag, whole) = self.judged.as_ref()?;
        (bare.class() == Class::Transient
            && bare.tag() == Some(tag)
            && bare.retry_after().is_none())
        .then_some(whole)
    }

    /// Whether the failure is like that of an inner call to another upstream than the one at this address.
    pub fn is_foreign(&self, verdict: &Verdict, upstream: Option<usize>) -> bool {
        let mut inner = self.give_ups.iter().map(|(inner, _)| inner);
        inner.any(|it| it.is_like(verdict) && it.upstream.is_some() && it.upstream != upstream)
    }
}

impl Entries {
    pub fn introduce(&mut self, settings: &Settings, key: impl FnOnce() -> Option<String>) {
        let Settings { effect, transient: retries, .. } = *settings;
        let key = || (effect == Effect::Effectful).then(key).flatten();
        self.owner.get_or_insert_with(|| Owner { effect, retries, key: key() });
    }

    pub fn begin_poll(&mut self) {
        self.now.give_ups.iter_mut().for_each(|(_, is_recent)| *is_recent = false);
        self.now.judged = None;
    }

    pub fn note_give_up(&mut self, give_up: GiveUp) {
        let give_ups = &mut self.now.give_ups;
        give_ups.truncate(MOST_GIVE_UPS - 1);
        give_ups.insert(0, (give_up, true));
    }

    pub fn remember(&mut self, id: &CallId, gave_up: &Remembered) {
        self.gave_up_before.get_mut(id).into_iter().for_each(|before| before.matched += 1);
        if self.gave_up_now.len() < MOST_REMEMBERED {
            let (known, mut gave_up) = (self.gave_up_now.get(id), gave_up.clone());
            if let Some(known) = known.filter(|known| known.gave_up.class == gave_up.class) {
                gave_up.retries = gave_up.retries.max(known.gave_up.retries);
            }
            let calls = known.map_or(1, |known| known.calls + 1);
            self.gave_up_now.insert(id.clone(), Memory { gave_up, calls, matched: 0 });
        }
    }

    pub fn recall(&self, id: &CallId, now: Instant) -> Option<Remembered> {
        let memory = self.gave_up_before.get(id).filter(|memory| memory.matched < memory.calls)?;
        (now.saturating_duration_since(memory.gave_up.at) < REMEMBERED_FOR)
            .then(|| memory.gave_up.clone())
    }

    pub fn forgive(&mut self, id: impl FnOnce() -> CallId) {
        if !self.gave_up_before.is_empty() {
            self.gave_up_before.remove(&id());
        }
    }

    /// Whether a failure of this call would leave an effect that no record tells of.
    pub const fn hides_effect(&self) -> bool {
        self.effects.any_succeeded() || self.running > 0
    }

    /// Whether running the attempt's body a second time now could do something twice.
    pub const fn has_begun_effect(&self) -> bool {
        self.running > 0 || self.now.inside.left_something()
    }

    pub const fn has_ended(&self) -> bool {
        self.succeeded.is_some()
    }

    /// Whether something was left behind that `effects` does not list.
    pub const fn has_unlisted_effect(&self) -> bool {
        self.running > 0 || self.effects.has_untracked()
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
        self.gave_up_before.values_mut().for_each(|memory| memory.matched = 0);
        self.attempt += 1;
        attempted
    }
}
