//! What a success does to the open item of the same job.

use std::collections::HashSet;

use retry_runtime::review::{Applied, Ended};
use serde::{Deserialize, Serialize};

use super::{desk::Desk, needs_review, open_with};
use crate::{
    db::{Store, values},
    error::Cause,
    time,
};

/// How long a service is trusted to remember a key. Stripe promises this much.
pub(crate) const KEYS_LAST_MS: i64 = time::DAY_MS;

/// In a note, these words keep an item open until a person has looked.
pub(crate) const TWICE: &str = "possibly done twice";

#[derive(Serialize, Deserialize)]
pub(super) struct Success {
    pub function: String,
    pub key: String,
    is_at_most_once: bool,
    ended_ms: i64,
    effects: Vec<Applied>,
}

impl Success {
    pub fn of(call: &Ended, ended_ms: i64) -> Option<Self> {
        let is_clean = call.succeeded && !call.record.as_ref().is_some_and(needs_review);
        call.key.clone().filter(|_| is_clean).map(|key| Self {
            function: call.function.to_string(),
            key,
            is_at_most_once: call.is_at_most_once,
            ended_ms,
            effects: call.effects.clone(),
        })
    }
}

/// Whether any of these jobs has an open item, or an effect in flight in another process.
pub(super) fn may_mend(db: &Store, process: i64, successes: &[Success]) -> Result<bool, Cause> {
    if successes.is_empty() {
        return Ok(false);
    }
    let keys: Vec<_> = successes.iter().map(|success| success.key.clone()).collect();
    let sql = format!(
        "SELECT function, idempotency_key FROM records WHERE {}
         UNION ALL SELECT job_function, job_key FROM intents WHERE job_key IN (?) AND process_id <> ?", open_with("idempotency_key")
    );
    let jobs =
        db.all(&sql, &values![keys.clone(), keys, process], |row| (row.take(), row.take()))?;
    let jobs: HashSet<(&str, &str)> =
        jobs.iter().map(|(function, key): &(String, String)| (&**function, &**key)).collect();
    Ok(successes.iter().any(|success| jobs.contains(&(&*success.function, &*success.key))))
}

impl Desk<'_> {
    pub fn mend(&mut self, success: &Success) -> Result<(), Cause> {
        for id in self.items_of_job(&success.function, &success.key) {
            let record = &self.get(id).record;
            // Failures are stored ahead of successes, so this one may be the older.
            if time::millis(record.started_at()) > success.ended_ms {
                continue;
            }
            // What `reconcile` has found applied is no doubt, but can be done twice all the same.
            let (in_doubt, has_note) = (record.in_doubt(), self.get(id).note.is_some());
            let risk = if in_doubt || has_note { self.risk(id, in_doubt, success)? } else { None };
            let (note, closes) = match risk {
                Some(risk) => (format!("a later call succeeded, so it was {TWICE}: {risk}"), false),
                None if success.is_at_most_once => (
                    "a later call succeeded, but nothing shows that it did the same work".into(),
                    false,
                ),
                None => ("a later call succeeded".into(), true),
            };
            self.annotate(id, note, closes);
        }
        Ok(())
    }

    /// Closes the failures that ended earlier attempts of a job that then succeeded.
    pub fn mend_causes(&mut self, success: &Success, causes: &[u64]) {
        for id in self.items_of_calls(causes) {
            if !self.get(id).record.in_doubt() {
                let note = format!("{} then succeeded, with key {}", success.function, success.key);
                self.annotate(id, note, true);
            }
        }
    }

    fn annotate(&mut self, id: i64, note: String, closes: bool) {
        let mut entry = self.take(id);
        if entry.note.as_ref().is_none_or(|old| !old.contains(TWICE)) {
            (entry.note, entry.resolved_ms) = (Some(note), closes.then(time::now));
        }
        self.put(id, entry);
    }

    /// Why an item's effects may have been repeated by `success`.
    fn risk(
        &mut self,
        id: i64,
        in_doubt: bool,
        success: &Success,
    ) -> Result<Option<&'static str>, Cause> {
        self.flush()?;
        let sql =
            "SELECT function, idempotency_key, min(is_protected), max(coalesce(was_applied, is_certain)), min(started_ms)
                   FROM doubts WHERE item_id = ? AND coalesce(was_applied, 1) = 1 GROUP BY 1, 2";
        let doubts = self.db.all(sql, &values![id], |row| {
            let (function, key) = (row.take::<String>().into(), row.take());
            (
                Applied {
                    function,
                    key,
                    is_protected: row.take(),
                    is_certain: row.take(),
                    within: Vec::new(),
                },
                row.take::<i64>(),
            )
        })?;
        let name = |effect: &'_ Applied| (effect.function.to_string(), effect.key.clone());
        let before: HashSet<_> = doubts.iter().map(|(effect, _)| name(effect)).collect();
        let again: HashSet<_> = success.effects.iter().map(name).collect();
        let with_new_keys: HashSet<_> =
            again.difference(&before).map(|(function, _)| &**function).collect();
        // Other work may have taken the place of an effect whose result nobody knows.
        let is_replaced = |effect: &Applied| {
            !again.contains(&name(effect))
                && (with_new_keys.contains(&*effect.function)
                    || !effect.is_certain && !with_new_keys.is_empty())
        };
        Ok(
            if in_doubt && doubts.is_empty()
                || doubts.iter().any(|(effect, _)| !effect.is_protected)
            {
                Some("an effect had no key to protect it")
            } else if doubts.iter().any(|(_, started)| success.ended_ms - started > KEYS_LAST_MS) {
                Some("after 24 hours, the service may have forgotten the key")
            } else {
                doubts
                    .iter()
                    .any(|(effect, _)| is_replaced(effect))
                    .then_some("it did not send the same keys")
            },
        )
    }
}
