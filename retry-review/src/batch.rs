//! Turns records into rows, and into the sums that the tally reads.

use std::{collections::BTreeMap, time::Duration};

use retry_runtime::{Class, Outcome, Record};
use rusqlite::params;

use crate::{error::Cause, store::Store, time};

/// Retries from this one on are summed together.
const LATER: u32 = 4;

/// A week, a function, a tag and a class.
type Group<'a> = (i64, &'a str, &'a str, Class);

#[derive(Default)]
struct Calls {
    calls: i64,
    recovered: i64,
    to_review: i64,
    in_doubt: i64,
}

#[derive(Default)]
struct Retries {
    tried: i64,
    paid_off: i64,
    time_ms: i64,
}

/// One transaction's worth of records, worked out before the write lock is taken.
#[derive(Default)]
pub(crate) struct Batch<'a> {
    rows: Vec<(&'a Record, String)>,
    calls: BTreeMap<Group<'a>, Calls>,
    retries: BTreeMap<(Group<'a>, u32), Retries>,
}

impl<'a> Batch<'a> {
    pub(crate) fn of(records: impl Iterator<Item = &'a Record>) -> Result<Self, Cause> {
        let mut batch = Self::default();
        for record in records {
            batch.rows.push((record, serde_json::to_string(record).map_err(std::io::Error::from)?));
            batch.count_call(record);
            batch.count_retries(record);
        }
        Ok(batch)
    }

    fn count_call(&mut self, record: &'a Record) {
        let tagged = record.failures().iter().rfind(|failure| failure.tag() == record.tag());
        let class = tagged.or(record.failures().last()).map_or(Class::Unknown, |it| it.class());
        let sum = self.calls.entry(group(record, class)).or_default();
        sum.calls += 1;
        sum.recovered += i64::from(record.outcome() == Outcome::Recovered);
        sum.to_review += i64::from(needs_review(record));
        sum.in_doubt += i64::from(record.in_doubt());
    }

    fn count_retries(&mut self, record: &'a Record) {
        let failures = record.failures();
        let mut made = BTreeMap::<Class, u32>::new();
        for (index, failure) in failures.iter().enumerate() {
            // A long record leaves out its middle, which is taken to be more of the same.
            let next = failures.get(index + 1).map_or(u32::MAX, |next| next.attempt());
            let retries = next.min(record.attempt_count()).saturating_sub(failure.attempt());
            let group = group(record, failure.class());
            let made = made.entry(failure.class()).or_default();
            let mut lost = failure.took().unwrap_or_default().saturating_add(failure.waited());
            let mut left = retries;
            while left > 0 {
                *made = LATER.min(*made + 1);
                let tried = if *made == LATER { left } else { 1 };
                let sum = self.retries.entry((group, *made)).or_default();
                sum.tried += i64::from(tried);
                sum.time_ms += capped_millis(std::mem::take(&mut lost));
                left -= tried;
            }
        }
        if record.outcome() == Outcome::Recovered {
            // With one retry fewer of any of these classes, the call would have failed.
            for (class, last) in made.into_iter().filter(|(_, made)| *made > 0) {
                self.retries.entry((group(record, class), last)).or_default().paid_off += 1;
            }
        }
    }

    /// Commits the batch, and with it a count of earlier records that went to the log.
    pub(crate) fn commit(&self, store: &Store, unstored: u64) -> Result<(), Cause> {
        let db = store.begin()?;
        let mut insert = db.prepare_cached(
            "INSERT INTO records
                 (started_ms, function, tag, idempotency_key, needs_review, in_doubt, record)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
        )?;
        for (record, json) in &self.rows {
            insert.execute(params![
                time::millis(record.started_at()),
                record.function(),
                record.tag().unwrap_or_default(),
                record.idempotency_key(),
                needs_review(record),
                record.in_doubt(),
                json,
            ])?;
        }
        insert = db.prepare_cached(
            "INSERT INTO weekly_calls VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE
             SET calls = calls + ?5, recovered = recovered + ?6, to_review = to_review + ?7,
                 in_doubt = in_doubt + ?8",
        )?;
        for ((week, function, tag, class), sum) in &self.calls {
            let Calls { calls, recovered, to_review, in_doubt } = sum;
            let class = class.as_str();
            insert.execute((week, function, tag, class, calls, recovered, to_review, in_doubt))?;
        }
        insert = db.prepare_cached(
            "INSERT INTO weekly_retries VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE
             SET tried = tried + ?6, paid_off = paid_off + ?7, time_ms = time_ms + ?8",
        )?;
        for (((week, function, tag, class), nth), sum) in &self.retries {
            let Retries { tried, paid_off, time_ms } = sum;
            insert.execute((week, function, tag, class.as_str(), nth, tried, paid_off, time_ms))?;
        }
        drop(insert);
        if unstored > 0 {
            db.execute(
                "INSERT INTO weekly_unstored VALUES (?1, ?2) ON CONFLICT DO UPDATE
                 SET records = records + ?2",
                (time::week_of(time::now()), unstored.cast_signed()),
            )?;
        }
        Ok(db.commit()?)
    }
}

/// A record that was not made by the runtime may claim to be in doubt and need no review.
pub(crate) const fn needs_review(record: &Record) -> bool {
    record.needs_review() || record.in_doubt()
}

fn group(record: &Record, class: Class) -> Group<'_> {
    let week = time::week_of(time::millis(record.started_at()));
    (week, record.function(), record.tag().unwrap_or_default(), class)
}

/// Seven weeks at most, so that no sum overflows.
fn capped_millis(time: Duration) -> i64 {
    u32::try_from(time.as_millis()).unwrap_or(u32::MAX).into()
}
