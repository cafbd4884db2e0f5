//! Ends a run, and files its record.

use std::{
    borrow::Cow,
    thread,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::{
    Reported, Run,
    journal::{millis, tag_of},
    pause::Wait,
    run::Phase,
    telemetry,
};
use crate::{
    Classify, Interrupted, Outcome, Record, Verdict,
    nesting::{self, Event, Kind},
    review, scope,
};

impl Run {
    /// Ends the run on a success. One that only waited for its turn leaves no record.
    pub fn succeeded(&mut self) {
        if self.has_ended() {
            return;
        }
        self.phase = Phase::Ended(Outcome::Recovered, None);
        if let Some(failure) = self.journal.last() {
            self.file(Outcome::Recovered, failure.tag.clone(), false, false);
        }
    }

    /// Ends the run without a success. `interrupted` is the error if none is kept, and a
    /// cancellation gives way only to an effect in doubt.
    pub(super) fn stop(&mut self, outcome: Outcome, interrupted: Option<Interrupted>) {
        let kept = self
            .choice
            .kept()
            .filter(|_| interrupted != Some(Interrupted::Cancelled) || self.choice.in_doubt());
        let (reported, verdict) = match kept {
            Some((slot, verdict)) => (Reported::Kept(slot), verdict.clone()),
            None => {
                let interrupted = interrupted.unwrap_or(Interrupted::Deadline);
                (Reported::Interrupted(interrupted), interrupted.classify())
            }
        };
        self.note_give_up(outcome, &verdict);
        self.phase = Phase::Ended(outcome, Some(reported));
        self.file(outcome, tag_of(&verdict), self.in_doubt(), verdict.is_expected());
    }

    /// Ends a run that is being dropped, unless it has ended already.
    pub fn abandon(&mut self) {
        let now = match self.phase {
            Phase::Ended(..) => return,
            _ => self.settings.clock.now(),
        };
        let mut in_doubt = self.in_doubt();
        let cause = match self.phase {
            Phase::Attempting(since) if self.settings.effect.is_unrepeatable() => {
                let (tag, message) = if thread::panicking() {
                    ("panic", "a panic ended the attempt")
                } else {
                    ("dropped", "the call was dropped in mid-attempt")
                };
                let took = since.map(|since| now.saturating_duration_since(since));
                self.journal.add(
                    self.spent.attempts,
                    &Verdict::cancelled().with_tag(tag),
                    &message,
                    took,
                );
                Event::note_effect(self.settings.effect, self.key.is_some());
                in_doubt = true;
                None
            }
            _ => {
                self.close_wait(now);
                // A later refusal must not stand for a call that is in doubt.
                self.choice.kept().filter(|_| in_doubt).map(|(_, verdict)| tag_of(verdict))
            }
        };
        // A timeout around this call must not bring its next request forward.
        if self.not_before > now && self.skipped.is_zero() {
            nesting::note_give_up(Kind::Hint(self.not_before));
        }
        self.phase = Phase::Ended(Outcome::Dropped, None);
        if let Some(failure) = self.journal.last() {
            let tag = cause.unwrap_or_else(|| failure.tag.clone());
            self.file(Outcome::Dropped, tag, in_doubt, false);
        }
    }

    fn file(
        &mut self,
        outcome: Outcome,
        tag: Option<Cow<'static, str>>,
        in_doubt: bool,
        expected: bool,
    ) {
        let record = Record {
            function: self.name.clone(),
            effect: self.settings.effect,
            started_at: whole_millis(self.started_at),
            outcome,
            needs_review: in_doubt || outcome.is_reviewed() && !expected,
            in_doubt,
            idempotency_key: self.key.clone(),
            tag,
            attempt_count: self.spent.attempts,
            failures: self.journal.take(),
        };
        telemetry::ended(&record);
        self.wait = review::deliver(&record).map_or(Wait::Over, Wait::Stored);
        scope::collect(record);
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.abandon();
        // A panic may end the process, and nothing can be awaited here.
        if thread::panicking() {
            self.block_until_stored();
        }
    }
}

/// So that a record equals itself after a trip through serde.
fn whole_millis(time: SystemTime) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(millis(time.duration_since(UNIX_EPOCH).unwrap_or_default()))
}
