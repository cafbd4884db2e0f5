//! A stored record, and what has been done about it.

use retry_runtime::Record;

use crate::{
    books::{OPEN, needs_review},
    db::{Row, Store, values},
    error::Cause,
    time,
};

pub(crate) const COLUMNS: &str = "id, resolved_ms, note, failed_calls, record";
pub(crate) const OPEN_ORDER: &str = "in_doubt DESC, started_ms, id";

/// One failing job in a [`Queue`](crate::Queue), with all its failures.
#[derive(Clone, Debug)]
pub struct Item {
    pub(crate) id: i64,
    pub(crate) resolved_ms: Option<i64>,
    pub(crate) note: Option<String>,
    pub(crate) count: i64,
    pub(crate) record: Record,
    /// The function and key of the one effect inside it that is being asked about.
    pub(crate) effect: Option<(String, Option<String>)>,
}

impl Item {
    /// The id that the tool shows.
    #[must_use]
    pub const fn id(&self) -> i64 {
        self.id
    }

    /// The job's function. In [`reconcile`](crate::Queue::reconcile), the one that is asked about.
    #[must_use]
    pub fn function(&self) -> &str {
        self.effect.as_ref().map_or(self.record.function(), |(function, _)| function)
    }

    /// The key of that function's call.
    #[must_use]
    pub fn key(&self) -> Option<&str> {
        self.effect.as_ref().map_or(self.record.idempotency_key(), |(_, key)| key.as_deref())
    }

    /// Whether any of its calls left an effect in doubt.
    #[must_use]
    pub const fn in_doubt(&self) -> bool {
        self.record.in_doubt()
    }

    /// How many calls of the job have failed.
    #[must_use]
    pub const fn count(&self) -> u64 {
        self.count.unsigned_abs()
    }

    /// What a later call, or `reconcile`, has found.
    #[must_use]
    pub fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }

    /// Its latest failure, under the job's function and key.
    #[must_use]
    pub const fn record(&self) -> &Record {
        &self.record
    }

    /// Reads `COLUMNS`.
    pub(crate) fn from_row(row: &mut Row) -> Result<Self, Cause> {
        let (id, resolved_ms, note, count) = (row.take(), row.take(), row.take(), row.take());
        let record = serde_json::from_str(&row.take::<String>())
            .map_err(|error| Cause::Unparsable(id, error))?;
        Ok(Self { id, resolved_ms, note, count, record, effect: None })
    }

    pub(crate) fn find(db: &Store, id: i64) -> Result<Option<Self>, Cause> {
        let sql = format!("SELECT {COLUMNS} FROM records WHERE id = ?");
        db.all(&sql, &values![id], Self::from_row)?.pop().transpose()
    }

    pub(crate) const fn is_open(&self) -> bool {
        self.resolved_ms.is_none() && needs_review(&self.record)
    }
}

/// Closes those of `ids` that are open, and says of each whether it was in doubt.
pub(crate) fn close(db: &Store, ids: Vec<i64>, note: &str) -> Result<Vec<bool>, Cause> {
    let sql = format!(
        "UPDATE records SET resolved_ms = ?, note = ? WHERE id IN (?) AND ({OPEN}) IS TRUE RETURNING in_doubt"
    );
    db.all(&sql, &values![time::now(), note, ids], |row| row.take())
}

/// Closes all of `ids`, or none if one of them is not open.
pub(crate) fn close_all(
    store: &Store,
    ids: Vec<i64>,
    note: &str,
    moment: impl Fn(i64) -> String,
) -> Result<Vec<bool>, Cause> {
    let db = store.begin()?;
    db.take_turn()?;
    let mut faults = Vec::new();
    for &id in &ids {
        faults.push(match Item::find(&db, id)? {
            None => format!("there is no item {id}"),
            Some(item) if item.is_open() => continue,
            Some(Item { resolved_ms: Some(at), .. }) => {
                format!("item {id} was already resolved{}", moment(at))
            }
            Some(_) => format!("item {id} needs no review"),
        });
    }
    if !faults.is_empty() {
        return Err(Cause::Refused(format!("{}. Nothing was changed", faults.join("; "))));
    }
    let closed = close(&db, ids, note)?;
    db.commit().map(|()| closed)
}
