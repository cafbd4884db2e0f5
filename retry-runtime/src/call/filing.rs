//! Writes a call's record, gives it to those who listen, and waits until it is stored.

use std::{
    borrow::Cow,
    time::{Duration, UNIX_EPOCH},
};

use super::state::{CallState, Describe};
use crate::{
    context::{self, Filed, Remembered},
    model::{Class, Outcome, Verdict},
    record::{
        CallId, Record, Unstored,
        review::{self, News},
        telemetry, tell_observers,
    },
    time::{Clock, block_on},
};

/// Sends a record to review whose call has long ended.
pub(crate) fn file_late(record: &Record) {
    let mut unstored = Unstored::default();
    telemetry::ended(record);
    context::apart(|| {
        review::deliver(News::Record(record), Some(&mut unstored));
        review::deliver(News::Ended(&record.clone().into()), Some(&mut unstored));
    });
    tell_observers(record, None, true);
    unstored.block_briefly();
}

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
        Record {
            function,
            effect,
            started_at: UNIX_EPOCH + Duration::from_millis(progress.started_ms),
            outcome,
            needs_review: in_doubt || wants_review,
            in_doubt,
            idempotency_key: idempotency_key.or(inner_key),
            tag,
            attempt_count: progress.spent.attempts,
            failures: progress.journal.take(),
            inner_effects,
            inner_effect_count,
            advice: progress
                .advice
                .filter(|_| outcome != Outcome::Recovered)
                .map(|it| it.text().into()),
        }
    }

    pub(super) fn file(&mut self, record: &Record, returned: Option<&Verdict>) {
        telemetry::ended(record);
        if review::has_sink() {
            // What a sink does is no part of the attempts around the call.
            let unstored = record.needs_review.then(|| self.unstored());
            context::apart(|| review::deliver(News::Record(record), unstored));
        }
        tell_observers(record, returned, true);
    }

    /// Files a failure of `class`, after which `retries` of that class are used. What an earlier
    /// attempt around the call has filed gets no second review. Gives the record if it was filed, and says
    /// whether either is in review.
    pub(super) fn file_failure(
        &mut self,
        mut record: Record,
        class: Class,
        retries: u32,
        returned: Option<&Verdict>,
    ) -> (Option<Record>, bool) {
        let is_reviewed = record.needs_review;
        let mut is_repeat = false;
        if context::is_inside() {
            let (id, at) = (self.id(), self.now());
            let before = context::gave_up_before(&id, at);
            let used = before.as_ref().filter(|it| it.class == class).map_or(0, |it| it.retries);
            let used = used.max(self.begun_progress().used_before);
            let (before, retries) = (before.and_then(|it| it.filed), retries.saturating_add(used));
            let own = is_reviewed.then(|| Filed::new(&record, class));
            is_repeat =
                before.as_ref().zip(own.as_ref()).is_some_and(|(before, own)| before.covers(own));
            let gave_up =
                Remembered { class, retries, at, filed: own.filter(|_| !is_repeat).or(before) };
            context::each_log(|log| log.remember(&id, &gave_up));
        }
        if is_repeat && record.in_doubt {
            // A record in doubt always needs review, so this one is only for `explain`.
            tell_observers(&record, returned, false);
            return (None, is_reviewed);
        }
        record.needs_review &= !is_repeat;
        self.file(&record, returned);
        (Some(record), is_reviewed)
    }

    pub fn unstored(&mut self) -> &mut Unstored {
        self.begun_progress().unstored.get_or_insert_default()
    }

    pub fn has_unstored(&mut self) -> bool {
        let unstored = self.progress.as_mut().and_then(|progress| progress.unstored.as_mut());
        unstored.is_some_and(|unstored| !unstored.all_stored())
    }

    /// For a call that cannot await its records. Only a blocking one may hold its thread for long.
    pub fn block_until_stored(&mut self, clock: Clock) {
        match clock {
            _ if !self.has_unstored() => {}
            Clock::Blocking => block_on(self.unstored().wait()),
            Clock::Async => self.unstored().block_briefly(),
        }
    }
}
