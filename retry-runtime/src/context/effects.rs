//! The effects inside all the attempts of one call.

use std::collections::{BTreeSet, HashMap};

use crate::record::{CallId, Within, review::Applied};

/// An attempt may run for ever. Effects past this many count for every rule, but are not named.
const MOST_TRACKED: usize = 10_000;
const MOST_NAMED: usize = 32;

/// What an effect's call left behind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trace {
    #[default]
    Nothing,
    /// It may have applied, and has its own record in doubt.
    Doubt,
    /// It succeeded, and only the calls around it can tell of that.
    Success,
}

#[derive(Default)]
pub(crate) struct Effects {
    tracked: HashMap<CallId, Use>,
    untracked: u64,
    /// The sizes of all the `wholes`, added up.
    wholes: usize,
    /// The latest attempt that had an untracked effect.
    overflowed_in: Option<u32>,
    any_succeeded: bool,
}

#[derive(Default)]
struct Use {
    first_attempt: u32,
    last_attempt: u32,
    running: usize,
    trace: Trace,
    is_unprotected: bool,
    /// What its calls that left a trace were parts of. Every keyless request to a host has one id.
    wholes: BTreeSet<Within>,
    /// One of those calls is not among `wholes`.
    stands_alone: bool,
}

impl Effects {
    pub(super) fn began(&mut self, id: &CallId, attempt: u32) {
        if let Some(known) = self.tracked.get_mut(id) {
            known.last_attempt = attempt;
            known.running += 1;
        } else if self.tracked.len() < MOST_TRACKED {
            let new =
                Use { first_attempt: attempt, last_attempt: attempt, running: 1, ..Use::default() };
            self.tracked.insert(id.clone(), new);
        } else {
            self.overflowed_in = Some(attempt);
        }
    }

    pub(super) fn ended(&mut self, id: &CallId, within: &Within, trace: Trace, is_protected: bool) {
        self.any_succeeded |= trace == Trace::Success;
        let Some(known) = self.tracked.get_mut(id) else {
            return self.untracked += u64::from(trace != Trace::Nothing);
        };
        known.running = known.running.saturating_sub(1);
        known.trace = known.trace.max(trace);
        if trace != Trace::Nothing {
            known.is_unprotected |= !is_protected;
            if within.is_empty() || self.wholes >= MOST_TRACKED {
                known.stands_alone = true;
            } else {
                self.wholes += usize::from(known.wholes.insert(within.clone()));
            }
        } else if known.running == 0 && known.trace == Trace::Nothing {
            self.tracked.remove(id);
        }
    }

    pub(super) const fn any_succeeded(&self) -> bool {
        self.any_succeeded
    }

    /// Whether an earlier attempt had this same effect succeed.
    pub(super) fn succeeded_before(&self, id: &CallId, attempt: u32) -> bool {
        (self.tracked.get(id))
            .is_some_and(|it| it.trace == Trace::Success && it.first_attempt < attempt)
    }

    pub(super) fn all_have_key(&self, key: &str) -> bool {
        self.overflowed_in.is_none()
            && self.tracked.keys().all(|id| id.idempotency_key.as_deref() == Some(key))
    }

    /// Whether a function stopped sending one key, and began to send another in a later attempt.
    pub fn changed_key(&self) -> bool {
        let mut latest_new = HashMap::<&str, u32>::new();
        for (id, known) in &self.tracked {
            let latest = latest_new.entry(&id.function).or_insert(self.overflowed_in.unwrap_or(0));
            *latest = known.first_attempt.max(*latest);
        }
        self.tracked.iter().any(|(id, known)| known.last_attempt < latest_new[&*id.function])
    }

    pub(super) const fn has_untracked(&self) -> bool {
        self.untracked > 0
    }

    pub fn applied(&self) -> impl Iterator<Item = Applied> {
        self.tracked.iter().flat_map(|(id, known)| {
            let alone = (known.stands_alone || known.running > 0).then(Within::new);
            known.wholes.iter().cloned().chain(alone).map(|within| Applied {
                function: id.function.clone(),
                key: id.idempotency_key.clone(),
                is_protected: !known.is_unprotected && known.running == 0,
                is_certain: known.trace == Trace::Success,
                within,
            })
        })
    }

    /// The first few, and how many there are. Those with no record of their own come first.
    pub fn named(&self) -> (Vec<CallId>, u64) {
        let mut all: Vec<_> = self.tracked.iter().collect();
        all.sort_unstable_by_key(|(id, known)| {
            (known.trace == Trace::Doubt, known.first_attempt, *id)
        });
        let count = all.len() as u64 + self.untracked;
        (all.into_iter().take(MOST_NAMED).map(|(id, _)| id.clone()).collect(), count)
    }
}
