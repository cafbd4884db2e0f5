//! The one place that decides whether to retry. It reads no clock and has no state.

use std::time::Duration;

use super::{
    Settings,
    backoff::{after_hint, backoff},
};
use crate::{Class, Effect, Outcome, Verdict, nesting::Inside};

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
pub(super) struct Spent {
    pub attempts: u32,
    pub transient: u32,
    pub repairs: u32,
}

/// What is known of a failed attempt, beside its verdict.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Facts {
    pub has_key: bool,
    pub inside: Inside,
    /// An inner call retried this same failure and gave up.
    pub inner_gave_up: bool,
    /// The server's hint: the verdict's own, or the rest of one that an inner call was cut off in.
    pub hint: Duration,
    pub cancelled: bool,
    pub hit_deadline: bool,
    /// The failure is throttling, and an upstream will find the retry its turn.
    pub paced: bool,
    pub time_left: Option<Duration>,
}

/// Decides on one failure. `draw` is random in `0..1`.
pub(super) fn decide(
    settings: &Settings,
    spent: Spent,
    verdict: &Verdict,
    facts: Facts,
    draw: f64,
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
        _ => after_hint(settings, hint, draw).max(backoff(settings, spent.transient, draw)),
    };
    if facts.time_left.is_some_and(|left| wait <= left) {
        Decision::Retry(wait)
    } else {
        Decision::Stop(Outcome::OutOfTime)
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
    if facts.inside.committed() {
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
    let transient_spent = if facts.paced { 0 } else { spent.transient };
    if facts.inner_gave_up {
        Some(Outcome::Nested)
    } else if is_repair && spent.repairs >= settings.repairable.unwrap_or(0) {
        Some(Outcome::RepairFailed)
    } else if !is_repair && transient_spent >= settings.transient
        || spent.attempts >= settings.max_attempts.unwrap_or(u32::MAX)
    {
        Some(Outcome::Exhausted)
    } else if facts.hint > settings.max_retry_after {
        Some(Outcome::HintTooLong)
    } else {
        facts.cancelled.then_some(Outcome::Cancelled)
    }
}
