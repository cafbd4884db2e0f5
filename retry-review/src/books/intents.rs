//! Effects that are written down, until they are struck out or their process is gone.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use retry_runtime::{
    Outcome, Record,
    review::{Began, Ended},
};

use super::{
    desk::Desk,
    filing::out_of_doubt,
    mending::{Success, TWICE},
    part_of,
};
use crate::{
    db::{Store, values},
    error::Cause,
    time,
};

/// How often a process with effects in flight gives a sign of life.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(3);
/// How long after the last sign its effects are in doubt. `LAPSED` has the same number.
pub(crate) const LEASE: Duration = Duration::from_secs(20);
pub(crate) const LAPSED: &str =
    "process_id NOT IN (SELECT id FROM processes WHERE has_ended = 0 AND seen_ms > NOW_MS - 20000)";

const CAME_BACK: &str = "its process came back, and the caller got the result";
const CONTRADICTED: &str =
    "reconciled as not applied, but its process came back with a success: possibly done twice";

#[derive(Clone, Copy)]
pub(crate) struct Strike {
    pub(crate) id: u64,
    /// Whether the outermost call did.
    succeeded: bool,
}

impl Strike {
    pub(crate) const fn new(id: u64, succeeded: bool) -> Self {
        Self { id, succeeded }
    }
}

pub(super) fn write_down(db: &Store, process: i64, effects: &[&Began]) -> Result<(), Cause> {
    let rows = effects.iter().map(|Began { id, record, job, is_protected, within, .. }| {
        let (function, key) = (record.function(), record.idempotency_key());
        let (job, job_key) =
            job.as_ref().map_or((function, None), |(job, key)| (job, Some(&**key)));
        let (started, json) = (time::millis(record.started_at()), serde_json::to_string(record)?);
        Ok(values![
            id.cast_signed(),
            process,
            started,
            function,
            key,
            job,
            job_key,
            *is_protected,
            json,
            part_of(within)?
        ])
    });
    db.execute_each(
        "INSERT INTO intents VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?) ON CONFLICT DO NOTHING",
        &rows.collect::<Result<Vec<_>, Cause>>()?,
    )
}

/// Gives those that had been filed as in doubt meanwhile.
pub(super) fn strike(db: &Store, mut strikes: Vec<Strike>) -> Result<Vec<Strike>, Cause> {
    let find = |sql, strikes: &[Strike]| -> Result<HashSet<i64>, Cause> {
        let ids: Vec<_> = strikes.iter().map(|strike| strike.id.cast_signed()).collect();
        let found =
            if ids.is_empty() { Vec::new() } else { db.all(sql, &values![ids], |row| row.take())? };
        Ok(found.into_iter().collect())
    };
    let struck = find("DELETE FROM intents WHERE id IN (?) RETURNING id", &strikes)?;
    strikes.retain(|strike| !struck.contains(&strike.id.cast_signed()));
    let filed = find(
        "SELECT intent_id FROM doubts WHERE intent_id IS NOT NULL AND intent_id IN (?)",
        &strikes,
    )?;
    strikes.retain(|strike| filed.contains(&strike.id.cast_signed()));
    Ok(strikes)
}

/// Takes back the doubts of a process that had only been silent. Its own results say what happened.
pub(super) fn withdraw(db: &Store, strikes: &[Strike]) -> Result<(), Cause> {
    let mut items = BTreeMap::<i64, bool>::new();
    for Strike { id, succeeded } in strikes {
        // If another process has done the job meanwhile, this success makes it twice.
        let unless_twice = format!(
            "AND item_id NOT IN (SELECT id FROM records WHERE id = item_id AND note LIKE '%{TWICE}%')"
        );
        let sql = format!(
            "DELETE FROM doubts WHERE intent_id = ? {} RETURNING item_id, was_applied",
            if *succeeded { &unless_twice } else { "" }
        );
        for (item, was_applied) in db
            .all(&sql, &values![id.cast_signed()], |row| (row.take(), row.take::<Option<bool>>()))?
        {
            *items.entry(item).or_default() |= *succeeded && was_applied == Some(false);
        }
    }
    for (id, is_contradicted) in items {
        if is_contradicted {
            let sql = "UPDATE records SET resolved_ms = NULL, note = ? WHERE id = ?";
            db.execute(sql, values![CONTRADICTED, id])?;
            continue;
        }
        let sql = "SELECT failed_calls, resolved_ms, record FROM records
                   WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM doubts WHERE item_id = ?1)";
        let mut row = db.one(sql, &values![id])?;
        let (failed_calls, resolved_ms): (i64, Option<i64>) = (row.take(), row.take());
        let Some(json) = row.take::<Option<String>>().filter(|_| resolved_ms.is_none()) else {
            continue;
        };
        let record: Record = serde_json::from_str(&json)?;
        let is_all = failed_calls == 1 && record.outcome() == Outcome::Unfinished;
        db.execute(
            "UPDATE records SET in_doubt = 0, record = ?, failed_calls = ?, resolved_ms = ?, note = ? WHERE id = ?",
            values![out_of_doubt(&record)?, 1.max(failed_calls - 1), is_all.then(time::now), is_all.then_some(CAME_BACK), id],
        )?;
    }
    Ok(())
}

/// A job is often run again before the process that died in it is missed.
pub(super) fn note_successes(db: &Store, process: i64, successes: &[Success]) -> Result<(), Cause> {
    let rows = successes.iter().map(|success| {
        Ok(values![serde_json::to_string(success)?, &*success.key, &*success.function, process])
    });
    db.execute_each(
        "UPDATE intents SET later_success = ? WHERE job_key = ? AND job_function = ? AND process_id <> ?",
        &rows.collect::<Result<Vec<_>, Cause>>()?,
    )
}

/// Files the effects of every process that is gone.
pub(crate) fn sweep(store: &Store) -> Result<(), Cause> {
    while sweep_once(store)? {}
    Ok(())
}

/// Files a few, so that others can write in between, and says whether there were any.
pub(crate) fn sweep_once(store: &Store) -> Result<bool, Cause> {
    if !store.one(&format!("SELECT 1 FROM intents WHERE {LAPSED} LIMIT 1"), &[])?.take::<bool>() {
        return Ok(false);
    }
    let db = store.begin()?;
    let last_id = db.take_turn()?;
    let sql = format!(
        "DELETE FROM intents WHERE id IN (SELECT id FROM intents WHERE {LAPSED} ORDER BY id LIMIT 500)
         RETURNING id, process_id, (SELECT seen_ms FROM processes WHERE processes.id = process_id),
                   job_function, job_key, is_protected, later_success, record, coalesce(part_of, '[]')"
    );
    let mut lapsed = db.all(&sql, &[], |row| Lapsed {
        id: row.take(),
        process: row.take(),
        seen_ms: row.take(),
        job: (row.take(), row.take()),
        is_protected: row.take(),
        later_success: row.take(),
        record: row.take(),
        part_of: row.take(),
    })?;
    lapsed.sort_by_key(|effect| effect.id);
    let keys = lapsed.iter().filter_map(|effect| effect.job.1.clone()).collect();
    let (mut desk, mut jobs) = (Desk::load(&db, last_id, keys, Vec::new())?, BTreeMap::new());
    for effect in &lapsed {
        let record: Record = serde_json::from_str(&effect.record)?;
        let mut call = Ended::from(record);
        (call.id, call.function, call.key) =
            (effect.id.cast_unsigned(), effect.job.0.clone().into(), effect.job.1.clone());
        for own in &mut call.effects {
            (own.is_protected, own.within) =
                (effect.is_protected, serde_json::from_str(&effect.part_of)?);
        }
        let is_new = jobs.insert((effect.process, &effect.job), &effect.later_success).is_none();
        desk.file_unfinished(&call, effect.seen_ms, is_new)?;
    }
    for ((process, (function, key)), success) in jobs {
        let sql = "SELECT 1 FROM intents WHERE job_key = ? AND job_function = ? AND process_id = ? LIMIT 1";
        // Only once all of the job's effects are filed is it known what the success mends.
        if let Some(success) = success
            && !db.one(sql, &values![key.clone(), &**function, process])?.take::<bool>()
        {
            desk.mend(&serde_json::from_str(success)?)?;
        }
    }
    desk.finish()?;
    db.commit()?;
    Ok(true)
}

struct Lapsed {
    id: i64,
    process: i64,
    seen_ms: i64,
    job: (String, Option<String>),
    is_protected: bool,
    later_success: Option<String>,
    record: String,
    part_of: String,
}
