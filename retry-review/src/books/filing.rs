//! Which item a record belongs to: there is one for each failing job.

use retry_runtime::{Outcome, Record, review::Ended};

use super::{
    desk::{Desk, Entry},
    mending::{Success, TWICE},
    needs_review,
};
use crate::{error::Cause, time};

impl Desk<'_> {
    pub fn file_call(&mut self, call: &Ended, at: i64) -> Result<(), Cause> {
        if let Some(record) = &call.record {
            self.sums.count(record);
            let id = match call.succeeded && !needs_review(record) {
                true => self.file_alone(call, record, at),
                false => self.file_failure(call, record, at, true)?,
            };
            self.add_doubts(id, call, record, None)?;
        }
        if let Some(success) = Success::of(call, at) {
            self.mend_causes(&success, &call.causes);
            self.mend(&success)?;
        }
        Ok(())
    }

    /// Files an effect under the job that `call` names. One call of that job may have left several.
    pub fn file_unfinished(
        &mut self,
        call: &Ended,
        seen_ms: i64,
        is_new_call: bool,
    ) -> Result<(), Cause> {
        let Some(record) = &call.record else { return Ok(()) };
        self.sums.count(record);
        let at = seen_ms.max(time::millis(record.started_at()));
        let id = self.file_failure(call, record, at, is_new_call)?;
        self.add_doubts(id, call, record, Some(call.id.cast_signed()))
    }

    fn file_alone(&mut self, call: &Ended, record: &Record, at: i64) -> i64 {
        let id = self.new_id();
        self.put(id, Entry::new(call, record, at));
        id
    }

    fn file_failure(
        &mut self,
        call: &Ended,
        record: &Record,
        at: i64,
        is_new_call: bool,
    ) -> Result<i64, Cause> {
        let mut causes = self.items_of_calls(&call.causes);
        let Some(key) = &call.key else {
            // With no key it is no job, and adds nothing to the item inside it unless it hid a success.
            let adds_nothing = needs_review(record) && call.effects.iter().all(|it| !it.is_certain);
            return match causes.pop_first().filter(|_| causes.is_empty() && adds_nothing) {
                Some(id) => self.file_under(id, call, record, at),
                None => Ok(self.file_alone(call, record, at)),
            };
        };
        let own = self.items_of_job(&call.function, key).first().copied();
        let is_whole = needs_review(record) || !call.is_reviewed_inside;
        let Some(id) = own.or_else(|| causes.pop_first()) else {
            if is_whole
                && record.function() == call.function
                && record.idempotency_key() == Some(key)
            {
                return Ok(self.file_alone(call, record, at));
            }
            let (id, mut entry) = (self.new_id(), Entry::new(call, record, at));
            self.keep_apart(id, &mut entry)?;
            entry.record = summary(record, Some((&call.function, key)), record.in_doubt())?;
            entry.call_id = Some(call.id.cast_signed());
            self.put(id, entry);
            return Ok(id);
        };

        let mut entry = self.take(id);
        self.keep_apart(id, &mut entry)?;
        let mut in_doubt = entry.record.in_doubt() || record.in_doubt();
        for cause in causes.into_iter().filter(|cause| *cause != id) {
            let mut inner = self.take(cause);
            self.keep_apart(cause, &mut inner)?;
            self.merge(id, cause);
            in_doubt |= inner.record.in_doubt();
            let is_grave = inner.note.as_ref().is_some_and(|note| note.contains(TWICE));
            entry.note = if is_grave { inner.note } else { entry.note.or(inner.note) };
            entry.record = inner.record;
        }
        self.add_history(id, record, at)?;
        // The latest record that gives a reason of its own.
        let has_reason = needs_review(record) && record.outcome() != Outcome::Nested;
        let shown = if has_reason { record } else { &entry.record };
        let entry = Entry {
            record: summary(shown, Some((&call.function, key)), in_doubt)?,
            ended_ms: at.max(entry.ended_ms),
            failed_calls: if own.is_some() {
                entry.failed_calls + i64::from(is_new_call)
            } else {
                1
            },
            key_is_borrowed: false,
            call_id: Some(call.id.cast_signed()),
            ..entry
        };
        self.put(id, entry);
        Ok(id)
    }

    /// Adds the record of an outer call to an item that stays what it is.
    fn file_under(
        &mut self,
        id: i64,
        call: &Ended,
        record: &Record,
        at: i64,
    ) -> Result<i64, Cause> {
        let mut entry = self.take(id);
        self.keep_apart(id, &mut entry)?;
        self.add_history(id, record, at)?;
        entry.record = summary(&entry.record, None, entry.record.in_doubt() || record.in_doubt())?;
        (entry.ended_ms, entry.call_id) = (at.max(entry.ended_ms), Some(call.id.cast_signed()));
        self.put(id, entry);
        Ok(id)
    }

    /// Puts an item's only record in its history, since a summary is about to take its place.
    fn keep_apart(&mut self, id: i64, entry: &mut Entry) -> Result<(), Cause> {
        if !entry.is_summary {
            entry.is_summary = true;
            self.add_history(id, &entry.record, entry.ended_ms)?;
        }
        Ok(())
    }
}

impl Entry {
    fn new(call: &Ended, record: &Record, at: i64) -> Self {
        Self {
            record: record.clone(),
            ended_ms: at,
            failed_calls: 1,
            is_summary: false,
            key_is_borrowed: call.key.is_none(),
            call_id: needs_review(record).then_some(call.id.cast_signed()),
            note: None,
            resolved_ms: None,
        }
    }
}

/// `record`, as it stands for a whole item.
fn summary(record: &Record, job: Option<(&str, &str)>, in_doubt: bool) -> Result<Record, Cause> {
    let mut json = serde_json::to_value(record)?;
    (json["needs_review"], json["in_doubt"]) = (true.into(), in_doubt.into());
    if let Some((function, key)) = job {
        (json["function"], json["idempotency_key"]) = (function.into(), key.into());
    }
    Ok(serde_json::from_value(json)?)
}

/// The JSON of an item's record, once its doubts are settled.
pub(crate) fn out_of_doubt(record: &Record) -> Result<String, Cause> {
    Ok(serde_json::to_string(&summary(record, None, false)?)?)
}
