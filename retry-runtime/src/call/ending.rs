//! The three ways in which a call ends: it succeeds, gives up, or is dropped. Each files the record,
//! and tells the attempts around the call.

use std::thread;

use super::{
    live::Live,
    state::{CallState, Describe, Stage},
};
use crate::{
    context::{self, GiveUp, Running, Trace},
    model::{Class, Classify, Effect, Interrupted, Outcome, Verdict},
    record::{Record, causes::Chain, review, tag_of},
    rules::{Kept, Reported, needs_review},
    time::{Clock, Instant},
};

/// What became of the failure that a call passes up.
#[derive(Clone, Copy, Default)]
pub(super) struct Inner {
    pub is_reviewed: bool,
    pub is_waived: bool,
}

impl<D: Describe> CallState<D> {
    #[inline(always)]
    pub fn succeeded(&mut self, live: Live<'_>) {
        self.share_success(live);
        if self.is_eventful {
            self.report_success(live.key_changed);
        }
    }

    #[cold]
    #[inline(never)]
    fn report_success(&mut self, key_changed: bool) {
        let twice = self.log.as_ref().is_some_and(|log| log.lock().effects.changed_key());
        let is_orphan = self.running.as_ref().is_some_and(|running| running.is_orphan);
        let doubt = twice.then_some("key_changed").or(is_orphan.then_some("outlived_caller"));
        let failure = self.progress.as_ref().and_then(|progress| progress.journal.last());
        // A call that only waited for its turn leaves no record.
        let tag = doubt.map(|tag| Some(tag.into())).or(failure.map(|it| it.tag.clone()));
        let record = tag.map(|tag| self.record(Outcome::Recovered, tag, doubt.is_some(), false));
        record.iter().for_each(|record| self.file(record, None));
        self.tell_seats(false, self.settings().effect == Effect::Idempotent);
        let tokens = self.log.as_ref().map(|log| log.lock().now.tokens);
        context::note_tokens(tokens.unwrap_or_default());
        context::known_logs().iter().for_each(|log| log.lock().forgive(|| self.id()));
        self.leave(record, Trace::Success, false, key_changed);
    }

    /// Ends the call without a success. `interrupted` is its error if it holds none.
    pub(super) fn give_up(
        &mut self,
        outcome: Outcome,
        interrupted: Interrupted,
        last: Option<Kept>,
        inner: Inner,
        live: Live<'_>,
    ) {
        let upstream = self.upstream_use().map(|used| used.address);
        let is_effect = self.settings().effect.is_unrepeatable();
        let progress = self.begun_progress();
        let (reported, returned) = match progress.choice.instead_of(interrupted) {
            Some((slot, kept)) => (Reported::Kept(slot), kept.clone()),
            None => (
                Reported::Interrupted(interrupted),
                Kept { attempt: 0, verdict: interrupted.classify() },
            ),
        };
        progress.stop = Some((outcome, reported));
        let is_waived = self.hand_on(outcome, &returned.verdict, live);
        let progress = self.begun_progress();
        // A hand-written loop may return its last error, rather than the one that was chosen.
        let failures = [last.as_ref().unwrap_or(&returned), &returned];
        let is_same = failures[0].attempt == returned.attempt;
        let give_ups = failures.map(|Kept { attempt, verdict }| GiveUp {
            class: verdict.class(),
            tag: verdict.owned_tag(),
            message: progress.journal.message_of(*attempt).map(str::to_owned),
            // A retry from outside would defeat a refusal that protects the service.
            is_final: progress.spent.has_retried(verdict.class())
                || matches!(outcome, Outcome::Nested | Outcome::Budget | Outcome::CircuitOpen),
            is_reviewed: false,
            is_waived,
            upstream,
            proves_refusal: is_effect && !verdict.may_have_applied(),
            at: Instant::now(),
        });

        // A failure that was to be moved on from is this call's to answer for, if it cannot be.
        let counts_as = if inner.is_waived && outcome == Outcome::Nested {
            Outcome::Exhausted
        } else {
            outcome
        };
        let wants_review =
            !is_waived && needs_review(counts_as, &returned.verdict, inner.is_reviewed);
        let record = self.record(outcome, tag_of(&returned.verdict), self.in_doubt(), wants_review);
        if is_waived
            && !inner.is_waived
            && needs_review(outcome, &returned.verdict, inner.is_reviewed)
        {
            self.keep_waived(&record);
        }
        let (record, is_reviewed) =
            self.file_failure(record, give_ups[0].class, u32::MAX, Some(&returned.verdict));
        let is_reviewed = is_reviewed || inner.is_reviewed;
        self.log.iter().for_each(|log| log.lock().books.is_reviewed_inside = inner.is_reviewed);
        self.leave(record, self.own_trace(), is_reviewed, false);
        for give_up in &give_ups[usize::from(is_same)..] {
            context::each_log(|log| {
                log.note_give_up(GiveUp { is_reviewed, at: Instant::now(), ..give_up.clone() })
            });
        }
    }

    #[cold]
    #[inline(never)]
    fn release(&mut self) {
        // It may have ended in an earlier poll, and then waited for its record.
        if self.stage == Stage::Ended {
            context::each_seat(|seat| seat.has_call = true);
        }
        self.abandon();
        // A panic may end the process, and nothing can be awaited here.
        if thread::panicking() {
            self.block_until_stored(Clock::Async);
        }
        drop((self.progress.take(), self.log.take()));
    }

    /// Ends a call that is being dropped, unless it has ended already.
    pub fn abandon(&mut self) {
        if self.stage == Stage::Ended || !self.is_eventful {
            return;
        }
        let may_be_applying =
            self.stage != Stage::Waiting && self.settings().effect.is_unrepeatable();
        let is_cut_short =
            may_be_applying || self.log.as_ref().is_some_and(|log| log.lock().hides_effect());
        let is_idempotent = self.settings().effect == Effect::Idempotent;
        if is_idempotent
            && (self.stage != Stage::Waiting
                || self.progress.as_ref().is_some_and(|it| it.is_unproven))
        {
            self.tell_seats(false, true);
        }
        let has_news = is_cut_short || self.progress.is_some();
        let record = has_news.then(|| self.file_drop(is_cut_short)).flatten();
        let trace = if may_be_applying { Trace::Doubt } else { self.own_trace() };
        let is_reviewed = record.as_ref().is_some_and(Record::needs_review);
        self.leave(record, trace, is_reviewed, false);
    }

    fn file_drop(&mut self, is_cut_short: bool) -> Option<Record> {
        let (now, stage, in_doubt) = (self.now(), self.stage, is_cut_short || self.in_doubt());
        if stage == Stage::Waiting {
            self.close_wait(now);
        }
        let progress = self.progress(now);
        // A later refusal must not stand for a call that is in doubt.
        let mut cause = progress.choice.best().filter(|_| in_doubt).map(|it| tag_of(&it.1.verdict));
        if is_cut_short && stage != Stage::Waiting {
            let (tag, message) = if thread::panicking() {
                ("panic", "a panic ended the attempt")
            } else if stage == Stage::Delivering {
                ("dropped", "the call was dropped before it returned its result")
            } else {
                ("dropped", "the call was dropped in mid-attempt")
            };
            let took = progress.since.map(|since| now.saturating_duration_since(since));
            let verdict = Verdict::cancelled().with_tag(tag);
            progress.journal.add(
                progress.spent.attempts,
                &verdict,
                Chain { error: &message, source: None },
                took,
            );
            cause = None;
        }
        // A timeout around this call must not bring its next request forward.
        if let Some(until) =
            progress.not_before.filter(|until| *until > now && progress.skipped.is_zero())
        {
            context::each_log(|log| log.now.not_before = log.now.not_before.max(Some(until)));
        }
        let last = progress.journal.last().map(|failure| failure.tag.clone());
        if progress.is_aside {
            let record = self.record(Outcome::PassedOver, last.flatten(), in_doubt, false);
            self.file(&record, None);
            return Some(record);
        }
        let tag = cause.unwrap_or(last?);
        // A retry that was only planned has not been used.
        let retries = progress.spent.transient.saturating_sub((stage == Stage::Waiting).into());
        let record = self.record(Outcome::Dropped, tag, in_doubt, false);
        self.file_failure(record, Class::Transient, retries, None).0
    }

    fn own_trace(&self) -> Trace {
        let in_doubt = self.progress.as_ref().is_some_and(|progress| progress.choice.in_doubt());
        if in_doubt { Trace::Doubt } else { Trace::Nothing }
    }

    /// Tells the attempts around the call of its effect, and leaves them its records to wait for.
    fn leave(
        &mut self,
        record: Option<Record>,
        trace: Trace,
        is_reviewed: bool,
        key_changed: bool,
    ) {
        self.stage = Stage::Ended;
        let effect = self.settings().effect;
        let is_keyed = self.is_keyed()
            && !(key_changed || self.progress.as_ref().is_some_and(|it| it.key_changed));
        if review::has_ledger() && (record.is_some() || self.log.is_some()) {
            self.close_books(record, trace, is_reviewed, is_keyed);
        }
        let running = self.running.take();
        // An effect is inside the attempts that it ends in, too.
        let has_moved = context::is_inside() && !running.as_ref().is_some_and(|it| it.is_here());
        if effect.is_unrepeatable() && has_moved {
            Running::begin(Some(self.id())).end(trace, is_keyed);
        }
        if let Some(mut inner) =
            self.log.as_ref().map(|log| log.lock().end(trace == Trace::Success))
            && !inner.all_stored()
        {
            self.unstored().append(&mut inner);
        }
        if context::is_inside() && self.has_unstored() {
            context::hand_over(self.unstored());
        }
        if let Some(running) = running {
            running.end(trace, is_keyed);
        }
    }
}

impl<D: Describe> Drop for CallState<D> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_eventful {
            self.release();
        }
    }
}
