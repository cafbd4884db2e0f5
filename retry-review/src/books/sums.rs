//! The sums that the tally reads.

use std::{collections::BTreeMap, time::Duration};

use retry_runtime::{Class, Outcome, Record};

use super::needs_review;
use crate::{
    db::{Store, values},
    error::Cause,
    time,
};

/// Retries from this one on are summed together.
const LATER: u32 = 4;

/// A week, a function, a tag and a class.
type Group = (i64, String, String, Class);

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

#[derive(Default)]
struct Tokens {
    attempts: i64,
    input: i64,
    output: i64,
}

/// What one transaction adds.
#[derive(Default)]
pub(super) struct Sums {
    calls: BTreeMap<Group, Calls>,
    retries: BTreeMap<(Group, u32), Retries>,
    tokens: BTreeMap<Group, Tokens>,
}

impl Sums {
    pub(super) fn count(&mut self, record: &Record) {
        self.count_call(record);
        self.count_retries(record);
        self.count_tokens(record);
    }

    fn count_tokens(&mut self, record: &Record) {
        for failure in record.failures() {
            if let Some(tokens) = failure.tokens() {
                let sum = self.tokens.entry(group(record, failure.class())).or_default();
                sum.attempts += 1;
                sum.input += i64::from(tokens.input);
                sum.output += i64::from(tokens.output);
            }
        }
    }

    fn count_call(&mut self, record: &Record) {
        let tagged = record.failures().iter().rfind(|failure| failure.tag() == record.tag());
        let class = tagged.or(record.failures().last()).map_or(Class::Unknown, |it| it.class());
        let sum = self.calls.entry(group(record, class)).or_default();
        sum.calls += 1;
        sum.recovered += i64::from(record.outcome() == Outcome::Recovered);
        sum.to_review += i64::from(needs_review(record));
        sum.in_doubt += i64::from(record.in_doubt());
    }

    fn count_retries(&mut self, record: &Record) {
        let failures = record.failures();
        let mut made = BTreeMap::<Class, u32>::new();
        for (index, failure) in failures.iter().enumerate().filter(|(_, it)| !it.beside_twin()) {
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
                let sum = self.retries.entry((group.clone(), *made)).or_default();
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

    pub(super) fn write(self, db: &Store) -> Result<(), Cause> {
        let calls = self.calls.into_iter().map(|((week, function, tag, class), sum)| {
            let Calls { calls, recovered, to_review, in_doubt } = sum;
            values![week, function, tag, class.as_str(), calls, recovered, to_review, in_doubt]
        });
        db.execute_each(
            "INSERT INTO weekly_calls AS kept VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
             ON CONFLICT (week_ms, function, tag, class) DO UPDATE
             SET calls = kept.calls + ?5, recovered = kept.recovered + ?6,
                 to_review = kept.to_review + ?7, in_doubt = kept.in_doubt + ?8",
            &calls.collect::<Vec<_>>(),
        )?;
        let tokens = self.tokens.into_iter().map(|((week, function, tag, class), sum)| {
            values![week, function, tag, class.as_str(), sum.attempts, sum.input, sum.output]
        });
        db.execute_each(
            "INSERT INTO weekly_tokens AS kept VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
             ON CONFLICT (week_ms, function, tag, class) DO UPDATE
             SET attempts = kept.attempts + ?5, input = kept.input + ?6, output = kept.output + ?7",
            &tokens.collect::<Vec<_>>(),
        )?;
        let retries = self.retries.into_iter().map(|(((week, function, tag, class), nth), sum)| {
            values![week, function, tag, class.as_str(), nth, sum.tried, sum.paid_off, sum.time_ms]
        });
        db.execute_each(
            "INSERT INTO weekly_retries AS kept VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
             ON CONFLICT (week_ms, function, tag, class, nth) DO UPDATE
             SET tried = kept.tried + ?6, paid_off = kept.paid_off + ?7, time_ms = kept.time_ms + ?8",
            &retries.collect::<Vec<_>>(),
        )
    }
}

/// Counts records that went to the log.
pub(super) fn count_unstored(db: &Store, records: u64) -> Result<(), Cause> {
    db.execute(
        "INSERT INTO weekly_unstored AS kept VALUES (?1, ?2)
         ON CONFLICT (week_ms) DO UPDATE SET records = kept.records + ?2",
        values![time::week_of(time::now()), records.cast_signed()],
    )
}

fn group(record: &Record, class: Class) -> Group {
    let week = time::week_of(time::millis(record.started_at()));
    (week, record.function().into(), record.tag().unwrap_or_default().into(), class)
}

/// Seven weeks at most, so that no sum overflows.
fn capped_millis(time: Duration) -> i64 {
    u32::try_from(time.as_millis()).unwrap_or(u32::MAX).into()
}
