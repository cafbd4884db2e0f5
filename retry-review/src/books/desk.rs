//! The rows that one transaction works on. They are read at once and written at once, since each
//! round trip keeps every other process waiting.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    mem,
};

use retry_runtime::{Record, review::Ended};

use super::{needs_review, open_with, part_of, sums::Sums};
use crate::{
    db::{Store, Value, values},
    error::Cause,
    time,
};

/// A row of `records`.
pub(super) struct Entry {
    pub record: Record,
    pub ended_ms: i64,
    pub failed_calls: i64,
    pub is_summary: bool,
    pub key_is_borrowed: bool,
    pub call_id: Option<i64>,
    pub note: Option<String>,
    pub resolved_ms: Option<i64>,
}

pub(super) struct Desk<'a> {
    pub db: &'a Store,
    last_id: i64,
    entries: HashMap<i64, Entry>,
    changed: BTreeSet<i64>,
    /// The items that may be open, by their key and by their latest call.
    by_key: HashMap<String, BTreeSet<i64>>,
    by_call: HashMap<i64, i64>,
    history: Vec<Vec<Value>>,
    doubts: Vec<Vec<Value>>,
    /// Each item that has become part of another, after that other.
    merged: Vec<(i64, i64)>,
    functions: BTreeSet<String>,
    pub sums: Sums,
}

impl<'a> Desk<'a> {
    /// Reads the open items that have these keys, or these calls as their latest.
    pub fn load(
        db: &'a Store,
        last_id: i64,
        keys: Vec<String>,
        calls: Vec<i64>,
    ) -> Result<Self, Cause> {
        let mut loaded = BTreeMap::new();
        for (column, is_needed, list) in [
            ("idempotency_key", !keys.is_empty(), Value::from(keys)),
            ("call_id", !calls.is_empty(), calls.into()),
        ] {
            let sql = format!(
                "SELECT id, record, coalesce(ended_ms, started_ms), failed_calls, is_summary, key_is_borrowed,
                        call_id, note FROM records WHERE {}", open_with(column)
            );
            for mut row in if is_needed { db.all(&sql, &[list], mem::take)? } else { Vec::new() } {
                let id = row.take();
                // An item that cannot be read must not keep new records out.
                let Ok(record) = serde_json::from_str(&row.take::<String>()) else { continue };
                let entry = Entry {
                    record,
                    ended_ms: row.take(),
                    failed_calls: row.take(),
                    is_summary: row.take(),
                    key_is_borrowed: row.take(),
                    call_id: row.take(),
                    note: row.take(),
                    resolved_ms: None,
                };
                loaded.insert(id, entry);
            }
        }
        let (entries, changed, by_key, by_call, history, doubts, merged, functions, sums) =
            Default::default();
        let mut desk = Self {
            db,
            last_id,
            entries,
            changed,
            by_key,
            by_call,
            history,
            doubts,
            merged,
            functions,
            sums,
        };
        loaded.into_iter().for_each(|(id, entry)| desk.put(id, entry));
        desk.changed.clear();
        Ok(desk)
    }

    pub fn new_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn get(&self, id: i64) -> &Entry {
        &self.entries[&id]
    }

    /// Takes a row out, to be changed and put back.
    pub fn take(&mut self, id: i64) -> Entry {
        self.entries.remove(&id).expect("only rows on the desk are taken")
    }

    pub fn put(&mut self, id: i64, entry: Entry) {
        if let Some(key) = entry.record.idempotency_key().filter(|_| needs_review(&entry.record)) {
            self.by_key.entry(key.to_owned()).or_default().insert(id);
        }
        self.by_call.extend(entry.call_id.map(|call| (call, id)));
        self.changed.insert(id);
        self.entries.insert(id, entry);
    }

    fn open(&self, id: i64) -> Option<&Entry> {
        self.entries.get(&id).filter(|entry| entry.resolved_ms.is_none())
    }

    /// There is one at most, unless version 1 filed them.
    pub fn items_of_job(&self, function: &str, key: &str) -> Vec<i64> {
        let is_its = |entry: &Entry| {
            !entry.key_is_borrowed
                && (entry.record.function(), entry.record.idempotency_key())
                    == (function, Some(key))
        };
        let ids = self.by_key.get(key).into_iter().flatten().copied();
        ids.filter(|id| self.open(*id).is_some_and(is_its)).collect()
    }

    pub fn items_of_calls(&self, calls: &[u64]) -> BTreeSet<i64> {
        let ids = calls.iter().filter_map(|call| self.by_call.get(&call.cast_signed())).copied();
        ids.filter(|id| self.open(*id).is_some()).collect()
    }

    pub fn add_history(&mut self, id: i64, record: &Record, ended_ms: i64) -> Result<(), Cause> {
        let started = time::millis(record.started_at());
        self.history.push(values![id, started, ended_ms, serde_json::to_string(record)?]);
        Ok(())
    }

    pub fn add_doubts(
        &mut self,
        id: i64,
        call: &Ended,
        record: &Record,
        intent: Option<i64>,
    ) -> Result<(), Cause> {
        let started = time::millis(record.started_at());
        for effect in call.effects.iter().filter(|_| record.in_doubt()) {
            let (function, key) = (&*effect.function, effect.key.clone());
            self.doubts.push(values![
                id,
                function,
                key,
                started,
                effect.is_protected,
                effect.is_certain,
                intent,
                part_of(&effect.within)?
            ]);
        }
        let functions = call.effects.iter().map(|effect| &effect.function).chain([&call.function]);
        self.functions
            .extend(functions.filter(|name| **name != record.function()).map(ToString::to_string));
        Ok(())
    }

    /// Gives the item `into` all that belongs to one that was taken and will not be put back.
    pub fn merge(&mut self, into: i64, taken: i64) {
        self.changed.remove(&taken);
        self.merged.push((into, taken));
    }

    /// Lets a query see the histories and doubts so far.
    pub fn flush(&mut self) -> Result<(), Cause> {
        let db = self.db;
        db.execute_each("INSERT INTO history VALUES (?, ?, ?, ?)", &mem::take(&mut self.history))?;
        db.execute_each(
            "INSERT INTO doubts VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?)",
            &mem::take(&mut self.doubts),
        )?;
        let (moves, gone): (Vec<_>, Vec<_>) = self
            .merged
            .drain(..)
            .map(|(into, taken)| (values![into, taken], values![taken]))
            .unzip();
        db.execute_each("UPDATE history SET item_id = ? WHERE item_id = ?", &moves)?;
        db.execute_each("UPDATE doubts SET item_id = ? WHERE item_id = ?", &moves)?;
        db.execute_each("DELETE FROM records WHERE id = ?", &gone)
    }

    pub fn finish(mut self) -> Result<(), Cause> {
        self.flush()?;
        let rows = self.changed.iter().map(|id| self.entries[id].row(*id));
        self.db.execute_each(
            "INSERT INTO records (id, started_ms, function, tag, idempotency_key, needs_review, in_doubt, resolved_ms,
                                  note, record, outcome, ended_ms, failed_calls, is_summary, key_is_borrowed, call_id)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16)
             ON CONFLICT (id) DO UPDATE
             SET started_ms = ?2, function = ?3, tag = ?4, idempotency_key = ?5, in_doubt = ?7, resolved_ms = ?8,
                 note = ?9, record = ?10, outcome = ?11, ended_ms = ?12, failed_calls = ?13, is_summary = ?14,
                 key_is_borrowed = ?15, call_id = ?16",
            &rows.collect::<Result<Vec<_>, _>>()?,
        )?;
        let functions: Vec<_> = self.functions.into_iter().map(|name| values![name]).collect();
        self.db.execute_each(
            "INSERT INTO other_functions VALUES (?) ON CONFLICT DO NOTHING",
            &functions,
        )?;
        self.db.execute("UPDATE store SET last_id = ?", values![self.last_id])?;
        self.sums.write(self.db)
    }
}

impl Entry {
    fn row(&self, id: i64) -> Result<Vec<Value>, Cause> {
        let record = &self.record;
        Ok(values![
            id,
            time::millis(record.started_at()),
            record.function(),
            record.tag().unwrap_or_default(),
            record.idempotency_key(),
            needs_review(record),
            record.in_doubt(),
            self.resolved_ms,
            self.note.clone(),
            serde_json::to_string(record)?,
            record.outcome().as_str(),
            self.ended_ms,
            self.failed_calls,
            self.is_summary,
            self.key_is_borrowed,
            self.call_id,
        ])
    }
}
