//! Gathers what is known of one failure, asks the rules, and acts on the answer.

use std::{sync::Arc, time::Duration};

use super::{
    ending::Inner,
    live::Live,
    past::{Past, Retrying},
    sharing::address,
    state::{CallState, Describe, Stage},
};
use crate::{
    context::{self, Attempted, GiveUp},
    model::{Advice, Allowances, Class, Interrupted, Outcome, Verdict},
    random,
    record::{causes::Chain, telemetry},
    redact::redact,
    rules::{Decision, Facts, Kept, Slot, decide},
    time::{Instant, after},
};

/// A blocking body has no polls. One that fails this long after an inner call has done something else.
const AT_ONCE: Duration = Duration::from_millis(50);

/// A failed attempt.
pub(crate) struct Failed<'a> {
    pub error: Chain<'a>,
    pub verdict: &'a Verdict,
    /// False for a blocking attempt.
    pub was_polled: bool,
    /// Whether the call is able to hold this error while it waits.
    pub can_hold: bool,
}

impl Failed<'_> {
    fn is_like(&self, give_up: &GiveUp) -> bool {
        give_up.class == self.verdict.class() && give_up.tag.as_deref() == self.verdict.tag()
    }

    fn follows(&self, give_up: &GiveUp) -> bool {
        self.was_polled || give_up.at.elapsed() < AT_ONCE
    }

    /// Whether this is the failure that an inner call gave up on in the latest poll. A poll and a tag
    /// are evidence enough. Without either, the error must also quote the inner one.
    fn passes_up(&self, give_up: &GiveUp) -> bool {
        let quotes = |message: &String| {
            redact(&self.error, usize::MAX).contains(message.trim_end_matches('…'))
        };
        self.is_like(give_up)
            && self.follows(give_up)
            && (self.was_polled && give_up.tag.is_some() || give_up.message.iter().all(quotes))
    }
}

impl<D: Describe> CallState<D> {
    /// Decides on a failure. Also says where the call should hold the error, if anywhere.
    pub fn failed(&mut self, failed: &Failed<'_>, live: Live<'_>) -> (Decision, Option<Slot>) {
        if let Some((outcome, _)) = self.stop() {
            return (Decision::Stop(outcome), None);
        }
        let (settings, now) = (*self.settings(), self.now());
        let interrupted = match self.stage {
            Stage::Interrupted(interrupted) => Some(interrupted),
            _ => None,
        };
        let (mut attempted, hides_effect) = self.end_attempt();
        attempted.inside.committed |= live.committed;
        // `error_for_status` drops the hint and the provider's code, which our client has read.
        let is_bare = |tag: &str| {
            let own = failed.verdict;
            own.class() == Class::Transient && own.tag() == Some(tag) && own.retry_after().is_none()
        };
        let judged = attempted.judged.as_ref().filter(|(tag, _)| is_bare(tag));
        let failed = &Failed { verdict: judged.map_or(failed.verdict, |it| &it.1), ..*failed };
        let verdict = failed.verdict;
        let passed_up = |is: fn(&GiveUp) -> bool| {
            let mut recent = attempted.give_ups.iter().filter(|(_, is_recent)| *is_recent);
            interrupted.is_none() && recent.any(|(inner, _)| is(inner) && failed.passes_up(inner))
        };

        if let Some(log) = &*self.log {
            let mut inner = attempted.give_ups.iter();
            log.lock().books.follows_inner =
                inner.any(|(it, is_recent)| *is_recent && failed.follows(it));
        }
        // A proof speaks of one step. An inner effect may have seen more of that step than the error shows.
        let is_proven = !verdict.may_have_applied()
            || verdict.lacks_proof() && passed_up(|inner| inner.proves_refusal);
        let is_effect = settings.effect.is_unrepeatable();
        let is_void = is_proven && is_effect && attempted.was_answered;
        let advice = match () {
            () if attempted.left_key_out => Some(Advice::KeyNotSent),
            () if is_void => Some(Advice::EarlierRequest),
            () => (is_effect && !is_proven && verdict.lacks_proof()).then_some(Advice::Redirect),
        };
        let verdict = &if is_void {
            verdict.clone().unproven()
        } else if is_proven {
            verdict.clone().not_applied()
        } else {
            verdict.clone()
        };
        let progress = self.progress(now);
        let failure = Kept { attempt: progress.spent.attempts, verdict: verdict.clone() };
        let took = progress.since.replace(now).map(|since| now.saturating_duration_since(since));
        progress.journal.add(failure.attempt, verdict, failed.error, took);
        progress.journal.spent(attempted.tokens);
        if context::is_inside() {
            progress.journal.note_own_message(failed.error.error);
        }
        progress.half_done = hides_effect || attempted.inside.would_repeat_effect(settings.effect);
        progress.advice = progress.advice.or(advice);
        progress.key_changed |= live.key_changed;
        let may_have_applied = verdict.may_have_applied() || attempted.inside.left_something();
        progress.is_unproven |= may_have_applied || attempted.was_answered;
        let is_preferred = progress.choice.prefers(&settings, &failure, may_have_applied);
        if is_preferred {
            progress.journal.pin_last();
        }

        // An attempt that can differ may go to another service.
        let heeds_inner = !settings.retry_nested;
        let owed = attempted.not_before.filter(|until| heeds_inner && *until > now);
        // A twin that failed earlier may have had a hint.
        let owed = owed.max(
            progress
                .not_before
                .filter(|it| *it > now && !progress.is_skipped && progress.has_twins),
        );
        let spent = progress.spent;
        let hint = self.hint(verdict, live).max(owed.map_or(Duration::ZERO, |until| until - now));
        self.progress(now).not_before = (!hint.is_zero()).then(|| after(now, hint));
        // An upstream learns nothing from a failure that belongs to another.
        let upstream = live.upstream.filter(|own| {
            self.use_upstream(own);
            let is_foreign = |inner: &GiveUp| inner.upstream.is_some_and(|it| it != address(own));
            !attempted.give_ups.iter().any(|(inner, _)| failed.is_like(inner) && is_foreign(inner))
        });
        let standing =
            self.share_failure(Live { upstream, ..live }, verdict, hint, now).unwrap_or_default();
        let gave_up_before = context::has_logs().then(|| context::gave_up_before(&self.id(), now));
        let gave_up_before = gave_up_before.flatten().filter(|it| it.class == verdict.class());
        let used_before = gave_up_before.map_or(0, |it| it.retries);
        if verdict.class() == Class::Transient {
            self.progress(now).used_before = used_before;
        }
        let facts = Facts {
            has_key: self.described.has_key() && !live.key_changed,
            inside: attempted.inside,
            inner_gave_up: heeds_inner && passed_up(|inner| inner.is_final),
            used_before,
            hint,
            cancelled: live.is_cancelled(),
            hit_deadline: interrupted == Some(Interrupted::Deadline),
            excused: standing.is_excused,
            paced: standing.is_paced,
            rest: standing.rest,
            time_left: self.time_left(now),
        };
        let decision = decide(&settings, spent, verdict, facts, random::fraction(), || {
            upstream?.objection_to_retry(hint, &self.caller(live, now))
        });

        // Under a deadline, "out of time" says less than an earlier real failure.
        let says_little = interrupted.is_some() && settings.deadline.is_some();
        let may_end_in_wait =
            failed.can_hold && (settings.limits_total_time() || live.upstream.is_some());
        let choice = &mut self.progress(now).choice;
        let slot = is_preferred.then_some(Slot::Preferred).or_else(|| {
            choice.keeps(&failure, decision, says_little, may_end_in_wait).then_some(Slot::Latest)
        });
        match decision {
            Decision::Retry(wait) => self.plan_retry(verdict, wait, facts.excused, now),
            Decision::Stop(outcome) => {
                // A token that ends a call which could have gone on makes the error `Cancelled`.
                let by_token = outcome == Outcome::Cancelled && verdict.class() != Class::Cancelled;
                let why = if by_token { Interrupted::Cancelled } else { Interrupted::Deadline };
                let inner = Inner {
                    is_reviewed: passed_up(|inner| inner.is_reviewed),
                    is_waived: passed_up(|inner| inner.is_waived),
                };
                self.give_up(outcome, why, Some(failure), inner, Live { upstream, ..live });
            }
        }
        (decision, slot)
    }

    /// The server's hint. One that was guessed from a spent allowance is made exact by the call's cost.
    fn hint(&self, verdict: &Verdict, live: Live<'_>) -> Duration {
        let is_guess = |seen: &Allowances| seen.wait_for(None) == verdict.retry_after();
        let seen = self.share_allowances(live).filter(is_guess).filter(|_| verdict.is_throttled());
        let exact = seen.zip(live.cost).map(|(seen, cost)| seen.wait_for(Some(cost.into())));
        exact.unwrap_or(verdict.retry_after()).unwrap_or_default()
    }

    /// What happened inside the attempt, and whether an effect in any attempt has no record of its own.
    fn end_attempt(&self) -> (Attempted, bool) {
        self.log.as_ref().map_or_else(Default::default, |log| {
            let (own_key, mut log) = (self.id().idempotency_key, log.lock());
            (log.end_attempt(own_key.as_deref(), !self.settings().retry_nested), log.hides_effect())
        })
    }

    fn plan_retry(&mut self, verdict: &Verdict, wait: Duration, excused: bool, now: Instant) {
        let (name, reads_past) = (self.described.name(), self.settings().reads_past);
        self.stage = Stage::Waiting;
        let progress = self.progress(now);
        (progress.wait, progress.is_skipped) = (wait, false);
        match verdict.class() {
            Class::Repairable => progress.spent.repairs += 1,
            _ if excused => {}
            _ => progress.spent.transient += 1,
        }
        if reads_past {
            let past = Past::new(progress.spent.attempts, verdict, progress.past.as_deref());
            progress.past = Some(Arc::new(past));
        }
        if let Some(failure) = progress.journal.last() {
            telemetry::retrying(&name, failure, wait);
        }
    }

    /// What `on_retry` is told.
    pub(super) fn retrying<'a>(&self, verdict: &'a Verdict, wait: Duration) -> Retrying<'a> {
        let spent = self.progress.as_ref().map(|progress| progress.spent).unwrap_or_default();
        // Excused retries spend no count, so they come on top of it.
        let limit = self.settings().attempt_limit(spent.attempts - spent.transient - spent.repairs);
        Retrying { attempt: spent.attempts, limit, verdict, wait }
    }
}
