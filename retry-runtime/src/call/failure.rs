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
    model::{Advice, Allowances, Class, Effect, Interrupted, Outcome, Verdict},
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
    fn follows(&self, give_up: &GiveUp) -> bool {
        self.was_polled || give_up.at.elapsed() < AT_ONCE
    }

    /// Whether this is the failure that an inner call gave up on in the latest poll. A poll and a tag
    /// are evidence enough. Without either, the error must also quote the inner one.
    fn passes_up(&self, give_up: &GiveUp) -> bool {
        let quotes = |message: &String| {
            redact(&self.error, usize::MAX).contains(message.trim_end_matches('…'))
        };
        give_up.is_like(self.verdict)
            && self.follows(give_up)
            && (self.was_polled && give_up.tag.is_some() || give_up.message.iter().all(quotes))
    }
}

/// A proof speaks of one step. An inner effect may have seen more of that step than the error shows.
fn weigh_proof(
    verdict: &Verdict,
    effect: Effect,
    attempted: &Attempted,
    inner_proves: bool,
) -> (Verdict, Option<Advice>) {
    let is_proven = !verdict.may_have_applied() || verdict.lacks_proof() && inner_proves;
    let (verdict, advice) = match (is_proven, effect.is_unrepeatable()) {
        (true, true) if attempted.was_answered => {
            (verdict.clone().unproven(), Some(Advice::EarlierRequest))
        }
        (true, _) => (verdict.clone().not_applied(), None),
        (false, is_effect) => {
            (verdict.clone(), (is_effect && verdict.lacks_proof()).then_some(Advice::Redirect))
        }
    };
    (verdict, attempted.left_key_out.then_some(Advice::KeyNotSent).or(advice))
}

impl<D: Describe> CallState<D> {
    /// Decides on a failure. Also says where the call should hold the error, if anywhere, and what
    /// the verdict came to.
    pub fn failed(
        &mut self,
        failed: &Failed<'_>,
        live: Live<'_>,
    ) -> (Decision, Option<Slot>, Verdict) {
        if let Some((outcome, _)) = self.stop() {
            return (Decision::Stop(outcome), None, failed.verdict.clone());
        }
        let (settings, now) = (*self.settings(), self.now());
        let interrupted = match self.stage {
            Stage::Interrupted(interrupted) => Some(interrupted),
            _ => None,
        };
        let (mut attempted, hides_effect) = self.end_attempt();
        attempted.inside.committed |= live.committed;
        let failed = &Failed {
            verdict: attempted.judged(failed.verdict).unwrap_or(failed.verdict),
            ..*failed
        };
        let verdict = failed.verdict;
        let passed_up = |is: &dyn Fn(&GiveUp) -> bool| {
            let mut recent = attempted.give_ups.iter().filter(|(_, is_recent)| *is_recent);
            interrupted.is_none() && recent.any(|(inner, _)| is(inner) && failed.passes_up(inner))
        };

        if let Some(log) = &*self.log {
            let mut inner = attempted.give_ups.iter();
            log.lock().books.follows_inner =
                inner.any(|(it, is_recent)| *is_recent && failed.follows(it));
        }
        let (weighed, advice) = weigh_proof(
            verdict,
            settings.effect,
            &attempted,
            passed_up(&|inner| inner.proves_refusal),
        );
        let verdict = &weighed;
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
            !attempted.is_foreign(verdict, Some(address(own)))
        });
        let standing =
            self.share_failure(Live { upstream, ..live }, verdict, hint, now).unwrap_or_default();
        let gave_up_before = context::has_logs().then(|| context::gave_up_before(&self.id(), now));
        let gave_up_before = gave_up_before.flatten().filter(|it| it.class == verdict.class());
        let used_before = gave_up_before.map_or(0, |it| it.retries);
        if verdict.class() == Class::Transient {
            self.progress(now).used_before = used_before;
        }
        // An inner call with no upstream has not waited for the service, as this one's would.
        let may_outwait = live.upstream.is_some() && verdict.class() == Class::Transient;
        let is_final =
            |inner: &GiveUp| inner.is_final && (inner.upstream.is_some() || !may_outwait);
        let facts = Facts {
            has_key: self.described.has_key() && !live.key_changed,
            inside: attempted.inside,
            inner_gave_up: heeds_inner && passed_up(&is_final),
            used_before,
            hint,
            cancelled: live.is_cancelled(),
            hit_deadline: interrupted == Some(Interrupted::Deadline),
            excused: standing.is_excused,
            paced: standing.is_paced,
            rest: standing.rest,
            // JavaScript cannot block, so only a retry with no wait is in time.
            time_left: self
                .time_left(now)
                .map(|left| if settings.clock.can_wait() { left } else { Duration::ZERO }),
        };
        let decision = decide(&settings, spent, verdict, facts, random::jitter(), || {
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
                    is_reviewed: passed_up(&|inner| inner.is_reviewed),
                    is_waived: passed_up(&|inner| inner.is_waived),
                };
                self.give_up(outcome, why, Some(failure), inner, Live { upstream, ..live });
            }
        }
        (decision, slot, weighed)
    }

    /// The server's hint. One that was guessed from a spent allowance is made exact by the call's cost.
    pub(super) fn hint(&self, verdict: &Verdict, live: Live<'_>) -> Duration {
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
