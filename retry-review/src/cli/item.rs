//! A stored record, and what has been done about it.

use std::{thread, time::Duration};

use anyhow::{Result, anyhow};
use retry_runtime::Record;
use rusqlite::{Connection, Row};
use serde::{Serialize, Serializer};

use super::{filter::Condition, when};
use crate::{batch::needs_review, store::Store};

pub(super) const SELECT: &str = "SELECT id, resolved_ms, note, record FROM records";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Open,
    Resolved,
    NoReview,
}

#[derive(Serialize)]
pub(super) struct Item {
    pub(super) id: i64,
    pub(super) status: Status,
    #[serde(flatten)]
    pub(super) record: Record,
    #[serde(serialize_with = "rfc3339")]
    pub(super) resolved_at: Option<i64>,
    pub(super) note: Option<String>,
}

impl Item {
    pub(super) fn from_row(row: &Row) -> Result<Self> {
        let (id, resolved_at, note, json): (i64, Option<i64>, _, String) = row.try_into()?;
        let record = serde_json::from_str(&json)
            .map_err(|error| anyhow!("item {id} cannot be read: {error}"))?;
        let status = match resolved_at {
            Some(_) => Status::Resolved,
            None if needs_review(&record) => Status::Open,
            None => Status::NoReview,
        };
        Ok(Self { id, status, record, resolved_at, note })
    }

    pub(super) fn find(db: &Connection, id: i64) -> Result<Option<Self>> {
        let mut select = db.prepare_cached(&format!("{SELECT} WHERE id = ?"))?;
        select.query_and_then([id], Self::from_row)?.next().transpose()
    }

    pub(super) const fn is_open_doubt(&self) -> bool {
        matches!(self.status, Status::Open) && self.record.in_doubt()
    }

    pub(super) const fn label(&self) -> &'static str {
        match self.status {
            Status::Open if self.is_open_doubt() => "IN DOUBT",
            Status::Open => "open",
            Status::Resolved => "resolved",
            Status::NoReview => "no review",
        }
    }
}

fn rfc3339<S: Serializer>(ms: &Option<i64>, serializer: S) -> Result<S::Ok, S::Error> {
    ms.map(when::rfc3339).serialize(serializer)
}

pub(super) fn parse_id(typed: &str) -> Result<i64, &'static str> {
    let id = typed.trim().trim_start_matches('#').parse();
    id.map_err(|_| "an id is a number from the first column of `list`")
}

/// Runs `change` on the records that fit `condition`, a few at a time. One long transaction would
/// lock out the services that write to the store, and their records would go to the log.
pub(super) fn in_steps(
    store: &Store,
    condition: &Condition,
    mut change: impl FnMut(&Connection, &Condition) -> Result<()>,
) -> Result<()> {
    // Records that arrive from now on have not been seen by anyone.
    let newest: Option<i64> =
        store.db.query_one("SELECT max(id) FROM records", [], |row| row.get(0))?;
    let mut done = 0;
    loop {
        let rest = condition.clone().and("id > ?", Some(done)).and("id <= ?", newest.or(Some(0)));
        let select = format!(
            "SELECT json_group_array(id), max(id) FROM
             (SELECT id FROM records NOT INDEXED WHERE {} ORDER BY id LIMIT 1000)",
            rest.sql
        );
        let step = store.db.query_one(&select, rest.params(), |row| row.try_into())?;
        let (ids, Some(last)): (String, Option<i64>) = step else { return Ok(()) };
        let transaction = store.begin()?;
        change(&transaction, &condition.clone().with_ids(ids))?;
        transaction.commit()?;
        done = last;
        thread::sleep(Duration::from_millis(3));
    }
}
