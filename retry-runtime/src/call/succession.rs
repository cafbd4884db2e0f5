//! What a call does differently inside `failover`: it lets another go first, and its failure needs no review.

use std::{
    borrow::Cow,
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, PoisonError},
    time::Duration,
};

use super::{
    live::Live,
    state::{CallState, Describe},
};
use crate::{
    context::{self, Aside, Log, SteppedAside},
    model::{Class, Effect, Interrupted, Outcome, Verdict},
    record::{Failure, Record},
    rules::{Refusal, Settings},
    time::{Instant, Limit, Timer},
    upstream::Upstream,
};

/// A hint or a line that is longer than this is a long wait.
const LONG_WAIT: Duration = Duration::from_secs(1);
/// A backoff, or an attempt that fails for another reason than time, is long only past this.
const LONG_BACKOFF: Duration = Duration::from_secs(5);
/// With no upstream to tell, a lockout this much after a function's last begins a new spell.
const SPELL_GAP: Duration = Duration::from_secs(600);
const MOST_SPELLS: usize = 1000;
const MOST_WAIVED: usize = 1000;

fn is_lockout(verdict: &Verdict) -> bool {
    matches!(verdict.tag(), Some("http_401" | "quota" | "grpc_unauthenticated"))
}

/// A first attempt may not have been timed.
fn was_slow(failure: &Failure, settings: &Settings) -> bool {
    let has_timed_out =
        failure.tag().is_some_and(|tag| tag.contains("timeout") || tag.contains("timed_out"));
    let took = failure.took().or(settings.timeout.filter(|_| has_timed_out));
    failure.class() == Class::Transient
        && took.map_or(has_timed_out, |took| {
            took > if has_timed_out { LONG_WAIT } else { LONG_BACKOFF }
        })
}

fn begins_spell(function: Cow<'static, str>, now: Instant) -> bool {
    static LATEST: LazyLock<Mutex<HashMap<Cow<'static, str>, Instant>>> =
        LazyLock::new(Mutex::default);
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    if latest.len() == MOST_SPELLS {
        latest.clear();
    }
    latest.insert(function, now).is_none_or(|last| now.duration_since(last) > SPELL_GAP)
}

impl<D: Describe> CallState<D> {
    fn may_have_applied(&self) -> bool {
        let is_unproven = self.progress.as_ref().is_some_and(|progress| progress.is_unproven);
        self.in_doubt() || is_unproven && self.settings().effect != Effect::Pure
    }

    /// The candidate around this call, if another could take over from it.
    pub(super) fn replaceable_seat(&self) -> Option<Arc<Log>> {
        context::replaceable_seat(self.running.is_some().into())
            .filter(|_| !self.may_have_applied())
    }

    /// The whole wait of a call inside `seat`.
    pub(super) async fn wait_or_step_aside(
        &mut self,
        seat: Arc<Log>,
        live: Live<'_>,
    ) -> Option<Refusal> {
        let clock = self.settings().clock;
        let why = match self.reason_to_step_aside(live) {
            Some(why) => why,
            // The line may yet stop moving.
            None => {
                let time = self.begun_progress().wait.saturating_add(2 * LONG_WAIT);
                let limit = live.upstream.map(|_| (time, Interrupted::Timeout));
                match Limit::new(self.take_turn(live), clock, limit, None).await {
                    Ok(refusal) => return refusal,
                    Err(_) => Aside::Waiting,
                }
            }
        };
        if !is_pure_between(&seat).await {
            return self.take_turn(live).await;
        }
        let aside = SteppedAside::new(seat, why, self.running.is_some().into());
        let left = self.now();
        self.begun_progress().is_aside = true;
        // It may never be resumed, and so never give up.
        live.upstream.inspect(|upstream| self.count_against(upstream, false));
        aside.resumed().await;
        while let (Aside::Failing, Some(upstream)) = (why, live.upstream)
            && upstream.health.is_failing()
            && aside.has_waiting_rival()
            && !live.is_cancelled()
            && !upstream.health.claim_probe(self.now(), true)
        {
            _ = Limit::new(clock.sleep(LONG_WAIT), clock, None, live.cancel).await;
        }
        // The other calls' attempts come on top of this one's limits, as they would one after another.
        self.extend_limits(left);
        let refusal = self.take_turn(live).await;
        self.begun_progress().is_aside = false;
        refusal
    }

    fn reason_to_step_aside(&mut self, live: Live<'_>) -> Option<Aside> {
        let (now, settings) = (self.now(), *self.settings());
        let standing = self.upstream_use().map(|used| used.standing).unwrap_or_default();
        let progress = self.progress(now);
        let is_long = progress.not_before.is_some_and(|until| until > now + LONG_WAIT)
            || progress.wait > LONG_BACKOFF
            || progress.journal.last().is_some_and(|failure| was_slow(failure, &settings))
            // Only the service's trouble has given it so many attempts.
            || standing.is_excused && progress.spent.attempts > settings.transient;
        let is_first = progress.spent.attempts == 0;
        let Some(upstream) = live.upstream.filter(|_| !is_long) else {
            return is_long.then_some(Aside::Waiting);
        };
        let line = upstream.wait_in_line(settings.clock, live.cost);
        let is_probe = || is_first && upstream.health.claim_probe(now, false);
        match line {
            Some(wait) if wait > LONG_WAIT => Some(Aside::Waiting),
            None => (!is_probe()).then_some(Aside::Waiting),
            // A repair is no new load on a service in trouble, and a probe may need one.
            Some(_) if progress.wait.is_zero() && !is_first => None,
            Some(_) => (upstream.health.is_failing() && !is_probe()).then_some(Aside::Failing),
        }
    }

    /// Counts the call as one that failed, once, if any attempt has.
    fn count_against(&mut self, upstream: &Upstream, is_lockout: bool) {
        let progress = self.begun_progress();
        if let Some(failure) = progress.journal.last().filter(|_| !progress.is_counted) {
            upstream.health.call_failed(is_lockout, failure.took().unwrap_or_default());
            progress.is_counted = true;
        }
    }

    /// Tells the upstream and the candidates around a call that gave up. Says whether its review is
    /// waived, since `failover` will move on.
    pub(super) fn hand_on(&mut self, outcome: Outcome, verdict: &Verdict, live: Live<'_>) -> bool {
        let is_cancelled = outcome == Outcome::Cancelled || verdict.class() == Class::Cancelled;
        let has_attempted = self.begun_progress().spent.attempts > 0;
        match live.upstream.filter(|_| has_attempted && !is_cancelled) {
            Some(upstream) if verdict.is_expected() => upstream.health.answered(),
            Some(upstream) => self.count_against(upstream, is_lockout(verdict)),
            None => {}
        }
        if !context::has_logs() {
            return false;
        }
        let is_answered = is_cancelled || verdict.is_expected();
        self.tell_seats(is_answered, self.may_have_applied());
        let Some(seat) = self.replaceable_seat().filter(|_| !is_answered) else { return false };
        let is_new_lockout = is_lockout(verdict)
            && live.upstream.map_or_else(
                || begins_spell(self.described.name(), self.now()),
                |upstream| upstream.health.claim_review(),
            );
        !is_new_lockout && seat.lock().seat.as_ref().is_some_and(|it| it.waived.len() < MOST_WAIVED)
    }

    pub(super) fn keep_waived(&self, record: &Record) {
        if let Some(log) = self.replaceable_seat() {
            let record = || Record { needs_review: true, ..record.clone() };
            log.lock().seat.iter_mut().for_each(|seat| seat.waived.push(record()));
        }
    }

    pub(super) fn tell_seats(&self, is_answered: bool, may_have_applied: bool) {
        context::each_seat(|seat| {
            (seat.has_call, seat.is_answered) = (true, is_answered);
            seat.may_have_applied |= may_have_applied;
        });
    }
}

/// Whether the calls between `seat` and this code are pure. They say so at the end of a poll.
async fn is_pure_between(seat: &Arc<Log>) -> bool {
    let logs = context::logs();
    let between = logs.rsplit(|log| Arc::ptr_eq(log, seat)).next().unwrap_or_default();
    Timer::Now { must_yield: !between.is_empty() }.await;
    between.iter().map(|log| log.lock()).all(|log| {
        log.seat.is_some() || log.owner.as_ref().is_some_and(|owner| owner.effect == Effect::Pure)
    })
}
