//! The one place that decides whether to retry. It reads no clock and has no state.

use std::time::Duration;

use super::{
    backoff::{after_hint, backoff},
    settings::Settings,
};
use crate::model::{Class, Effect, Interrupted, Outcome, Verdict};

/// The answer to one failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Decision {
    /// Try again after this wait.
    Retry(Duration),
    /// Give up, for this reason.
    Stop(Outcome),
}

/// What a call has used so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spent {
    pub attempts: u32,
    pub transient: u32,
    pub repairs: u32,
}

impl Spent {
    pub const fn has_retried(self, class: Class) -> bool {
        match class {
            Class::Transient => self.attempts > self.repairs + 1,
            Class::Repairable => self.repairs > 0,
            _ => false,
        }
    }
}

/// What the calls inside one attempt left behind.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Inside {
    pub committed: bool,
    /// An effect with a key applied, or may have.
    pub keyed_effect: bool,
    /// An effect with no key did, or work is still running.
    pub unprotected_effect: bool,
    /// The attempt made a key, so the next would make another.
    pub fresh_key: bool,
}

impl Inside {
    /// Whether the attempt left something behind, whatever its own failure says.
    pub const fn left_something(self) -> bool {
        self.keyed_effect || self.unprotected_effect || self.committed
    }

    pub fn would_repeat_effect(self, outer: Effect) -> bool {
        self.unprotected_effect || self.keyed_effect && (outer == Effect::Pure || self.fresh_key)
    }
}

/// What is known of a failed attempt, beside its verdict.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Facts {
    pub has_key: bool,
    pub inside: Inside,
    /// An inner call retried this same failure and gave up.
    pub inner_gave_up: bool,
    /// The retries of this class that the function used in earlier attempts of a call around it.
    pub used_before: u32,
    /// The server's hint: the verdict's own, or the rest of one that an inner call was cut off in.
    pub hint: Duration,
    pub cancelled: bool,
    pub hit_deadline: bool,
    /// The service's trouble explains the failure, so it spends no retry.
    pub excused: bool,
    /// An upstream will find the retry its turn, after this rest.
    pub paced: bool,
    pub rest: Duration,
    pub time_left: Option<Duration>,
}

/// Decides on one failure. `draw` is random in `0..1`. The upstream is asked last, and only about a
/// retry that would otherwise be made, since its leave may be paid for from a budget.
pub(crate) fn decide(
    settings: &Settings,
    spent: Spent,
    verdict: &Verdict,
    facts: Facts,
    draw: f64,
    upstream_objection: impl FnOnce() -> Option<Outcome>,
) -> Decision {
    let objection = futile(verdict, facts)
        .or_else(|| unsafe_to_repeat(settings, verdict, facts))
        .or_else(|| not_allowed(settings, spent, verdict, facts));
    if let Some(outcome) = objection {
        return Decision::Stop(outcome);
    }
    let hint = facts.hint;
    let wait = match verdict.class() {
        _ if facts.paced => hint,
        Class::Repairable => after_hint(settings, hint, draw),
        _ if facts.excused && verdict.is_throttled() && !hint.is_zero() => {
            after_hint(settings, hint, draw)
        }
        _ => after_hint(settings, hint, draw).max(backoff(settings, spent.transient, draw)),
    };
    let wait = wait.max(facts.rest);
    if facts.time_left.is_none_or(|left| wait > left) {
        return Decision::Stop(Outcome::OutOfTime);
    }
    let is_transient = verdict.class() == Class::Transient;
    is_transient.then(upstream_objection).flatten().map_or(Decision::Retry(wait), Decision::Stop)
}

/// Why an upstream will not let an attempt start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The service has accepted nothing for as long as the call may wait.
    Unavailable,
    OutOfTime,
    CircuitOpen,
}

/// Why an attempt whose wait is over may not start, and the error for a call that holds none.
pub(crate) const fn objection_to_start(
    cancelled: bool,
    refusal: Option<Refusal>,
    is_late: bool,
) -> Option<(Outcome, Interrupted)> {
    Some(match refusal {
        _ if cancelled => (Outcome::Cancelled, Interrupted::Cancelled),
        Some(Refusal::Unavailable) => (Outcome::Exhausted, Interrupted::Throttled),
        Some(Refusal::CircuitOpen) => (Outcome::CircuitOpen, Interrupted::CircuitOpen),
        None if !is_late => return None,
        Some(Refusal::OutOfTime) | None => (Outcome::OutOfTime, Interrupted::Deadline),
    })
}

/// Whether a person should look at a call that stopped with no doubt. `inner_is_reviewed` says that
/// its failure is passed up from a call that is in review for it.
pub(crate) const fn needs_review(
    outcome: Outcome,
    verdict: &Verdict,
    inner_is_reviewed: bool,
) -> bool {
    use Outcome::{Cancelled, Deterministic, HintTooLong, Nested, RepairFailed, Unknown};
    match outcome {
        Nested | Cancelled => false,
        Deterministic | Unknown | RepairFailed | HintTooLong if inner_is_reviewed => false,
        _ => !verdict.is_expected(),
    }
}

/// A retry could not differ from this attempt.
fn futile(verdict: &Verdict, facts: Facts) -> Option<Outcome> {
    match verdict.class() {
        Class::Deterministic => Some(Outcome::Deterministic),
        Class::Cancelled => Some(Outcome::Cancelled),
        Class::Unknown => Some(Outcome::Unknown),
        Class::Transient | Class::Repairable => facts.hit_deadline.then_some(Outcome::OutOfTime),
    }
}

/// A retry would do something twice.
fn unsafe_to_repeat(settings: &Settings, verdict: &Verdict, facts: Facts) -> Option<Outcome> {
    if facts.inside.committed {
        Some(Outcome::Committed)
    } else if facts.inside.would_repeat_effect(settings.effect) {
        Some(Outcome::NestedEffect)
    } else if verdict.class() == Class::Repairable {
        (settings.effect != Effect::Pure).then_some(Outcome::RepairFailed)
    } else if settings.effect == Effect::AtMostOnce && verdict.may_have_applied() {
        Some(Outcome::MayHaveApplied)
    } else {
        // With retries off, the count is the reason, and no key was owed.
        (settings.effect == Effect::Effectful && !facts.has_key && settings.transient > 0)
            .then_some(Outcome::NoKey)
    }
}

/// A retry would be safe, but the call's limits forbid it.
fn not_allowed(
    settings: &Settings,
    spent: Spent,
    verdict: &Verdict,
    facts: Facts,
) -> Option<Outcome> {
    let is_repair = verdict.class() == Class::Repairable;
    let (used, allowed) = if is_repair {
        (spent.repairs, settings.repairable.unwrap_or(0))
    } else {
        (spent.transient, settings.transient)
    };
    let is_spent =
        allowed == 0 || !facts.excused && used.saturating_add(facts.used_before) >= allowed;
    if facts.inner_gave_up {
        Some(Outcome::Nested)
    } else if is_repair && is_spent {
        Some(Outcome::RepairFailed)
    } else if is_spent || spent.attempts >= settings.max_attempts.unwrap_or(u32::MAX) {
        Some(Outcome::Exhausted)
    } else if facts.hint > settings.max_retry_after {
        Some(Outcome::HintTooLong)
    } else {
        facts.cancelled.then_some(Outcome::Cancelled)
    }
}
