//! Writes a call's record, gives it to those who listen, and waits until it is stored.

use std::{
    borrow::Cow,
    time::{Duration, UNIX_EPOCH},
};

use super::state::{CallState, Describe, Ending};
use crate::{
    context::{self, Filed, GaveUp},
    model::{Class, Outcome},
    record::{CallId, Record, millis, review, telemetry, tell_observers},
    rules::Reported,
    time::{Clock, block_on},
};

impl<D: Describe> CallState<D> {
    pub(super) fn record(
        &mut self,
        outcome: Outcome,
        tag: Option<Cow<'static, str>>,
        in_doubt: bool,
        wants_review: bool,
    ) -> Record {
        let (CallId { function, idempotency_key }, effect) = (self.id(), self.settings().effect);
        let log = self.log.as_ref().filter(|_| in_doubt);
        let (inner_effects, inner_effect_count) =
            log.map(|log| log.lock().effects.named()).unwrap_or_default();
        // An effect with no key must not seem to have one.
        let inner_key = (inner_effects.iter().filter(|_| !effect.is_unrepeatable()))
            .find_map(|inner| inner.idempotency_key.clone());
        let progress = self.begun_progress();
        // In whole milliseconds, so that a record equals itself after a trip through serde.
        let started_ms = millis(progress.started_at.duration_since(UNIX_EPOCH).unwrap_or_default());
        Record {
            function,
            effect,
            started_at: UNIX_EPOCH + Duration::from_millis(started_ms),
            outcome,
            needs_review: in_doubt || wants_review,
            in_doubt,
            idempotency_key: idempotency_key.or(inner_key),
            tag,
            attempt_count: progress.spent.attempts,
            failures: progress.journal.take(),
            inner_effects,
            inner_effect_count,
        }
    }

    pub(super) fn file(&mut self, record: &Record) {
        telemetry::ended(record);
        if review::has_sink() {
            // What a sink does is no part of the attempts around the call.
            context::apart(|| review::deliver(record, &mut self.ending().unstored));
        }
        tell_observers(record, true);
    }

    /// Files a failure of `class`, with no second review for what an earlier attempt around the call
    /// has filed. Says whether it is in review, by this record or by that one.
    pub(super) fn file_failure(&mut self, mut record: Record, class: Class) -> bool {
        let is_reviewed = record.needs_review;
        let mut is_repeat = false;
        if context::is_inside() {
            let id = self.id();
            let before = context::gave_up_before(&id).and_then(|before| before.filed);
            let own = is_reviewed.then(|| Filed::new(&record, class));
            is_repeat =
                before.as_ref().zip(own.as_ref()).is_some_and(|(before, own)| before.covers(own));
            let gave_up = GaveUp { class, filed: own.filter(|_| !is_repeat).or(before) };
            context::each_log(|log| log.remember(&id, &gave_up));
        }
        if is_repeat && record.in_doubt {
            // A record in doubt always needs review, so this one is only for `explain`.
            tell_observers(&record, false);
        } else {
            record.needs_review &= !is_repeat;
            self.file(&record);
        }
        is_reviewed
    }

    /// Tells the attempts around the call of the failure that it is about to return.
    pub(super) fn announce_give_up(&mut self) {
        let give_ups = &self.ending().give_ups;
        context::each_log(|log| give_ups.iter().for_each(|give_up| log.note_give_up(give_up)));
    }

    pub(super) fn ending(&mut self) -> &mut Ending {
        self.begun_progress().ending.get_or_insert_default()
    }

    /// Why the call gave up and what it returns, if it did.
    pub fn stop(&self) -> Option<(Outcome, Reported)> {
        self.progress.as_ref()?.ending.as_ref()?.stop
    }

    pub fn has_unstored(&mut self) -> bool {
        let ending = self.progress.as_mut().and_then(|progress| progress.ending.as_mut());
        ending.is_some_and(|ending| !ending.unstored.all_stored())
    }

    pub async fn wait_until_stored(&mut self) {
        self.ending().unstored.wait().await;
        // The failure is returned in this poll, and no longer in that of its decision.
        self.announce_give_up();
    }

    /// For a call that cannot await its records. A blocking one holds up no executor.
    pub(super) fn block_until_stored(&mut self) {
        if self.settings().clock == Clock::Blocking && self.has_unstored() {
            block_on(self.wait_until_stored());
        }
        self.block_briefly();
    }

    pub fn block_briefly(&mut self) {
        if self.has_unstored() {
            self.ending().unstored.block_briefly();
        }
    }
}
