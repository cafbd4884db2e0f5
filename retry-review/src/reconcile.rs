//! Which effects `reconcile` asks about, and what its answers change.

use crate::{
    books::{self, OPEN, RUNNING, TWICE},
    db::{Store, values},
    error::Cause,
    item::{self, Item},
    names,
};

/// What the service says of an effect in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    /// It happened.
    Applied,
    /// It did not happen, and never will.
    NotApplied,
    /// The service cannot say, or cannot be reached. The item stays open.
    Unsure,
}

/// What one [`reconcile`](crate::Queue::reconcile) found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reconciled {
    /// Effects that happened.
    pub applied: u64,
    /// Effects that did not.
    pub not_applied: u64,
    /// Effects that stay in doubt.
    pub unsure: u64,
    /// Items that were too young to ask about, or whose job is running again.
    pub young: u64,
}

/// The stored name of a function, and the open items in which it is in doubt. No answer could say
/// whether one was done twice, so those are left to a person.
pub(crate) fn candidates(store: &Store, typed: &str) -> Result<(String, Vec<i64>), Cause> {
    books::sweep(store)?;
    let mut names = names::functions(store, typed.trim())?;
    if names.len() > 1 {
        let names = names.join(" or ");
        return Err(Cause::Refused(format!("`{typed}` could mean {names}; give the name in full")));
    }
    let function = names.pop().unwrap_or_default();
    let sql = format!(
        "SELECT id FROM records WHERE {OPEN} AND in_doubt = 1 AND coalesce(note, '') NOT LIKE '%{TWICE}%' AND (function = ?1 OR EXISTS
             (SELECT 1 FROM doubts WHERE item_id = id AND doubts.function = ?1 AND was_applied IS NULL))
         ORDER BY started_ms, id"
    );
    let ids = store.all(&sql, &values![&*function], |row| row.take())?;
    Ok((function, ids))
}

/// What to ask about one item: the whole of it if it is the function's, and else each effect of the
/// function inside it. `None` if a request may still be on its way.
pub(crate) fn questions(
    store: &Store,
    id: i64,
    function: &str,
    min_age_ms: i64,
) -> Result<Option<Vec<Item>>, Cause> {
    let Some(item) = Item::find(store, id)?.filter(Item::is_open) else {
        return Ok(Some(Vec::new()));
    };
    let sql = &format!(
        "SELECT 1 FROM records WHERE id = ? AND (NOW_MS - coalesce(ended_ms, started_ms) < ? OR {RUNNING})"
    );
    if store.one(sql, &values![id, min_age_ms])?.take() {
        return Ok(None);
    } else if item.record.function() == function {
        return Ok(Some(vec![item]));
    }
    let sql = "SELECT DISTINCT idempotency_key FROM doubts
               WHERE item_id = ? AND function = ? AND was_applied IS NULL ORDER BY 1";
    let ask = |key| Item { effect: Some((function.to_owned(), key)), ..item.clone() };
    store.all(sql, &values![id, function], |row| ask(row.take())).map(Some)
}

/// Closes the item if nothing else in it is in doubt. An answer is void if the job has been run again since.
pub(crate) fn settle(store: &Store, asked: &Item, was_applied: bool) -> Result<(), Cause> {
    let db = store.begin()?;
    db.take_turn()?;
    if !Item::find(&db, asked.id)?.is_some_and(|item| {
        item.is_open() && (item.count, &item.note) == (asked.count, &asked.note)
    }) {
        return Ok(());
    }
    let sql = "UPDATE doubts SET was_applied = ? WHERE item_id = ? AND was_applied IS NULL";
    match &asked.effect {
        None => db.execute(sql, values![was_applied, asked.id])?,
        Some(effect @ (function, key)) => {
            // An answer covers the effect's parts, such as its requests. Both stores have `replace`.
            let is_it = "function = ? AND coalesce(idempotency_key, '') = ?";
            let (key, whole) = (key.as_deref().unwrap_or_default(), serde_json::to_string(effect)?);
            db.execute(
                &format!("{sql} AND ({is_it} OR replace(part_of, ?, '') <> part_of)"),
                values![was_applied, asked.id, &**function, key, whole],
            )?;
        }
    }
    let sql = "SELECT count(*) - count(was_applied), min(was_applied), max(was_applied) FROM doubts WHERE item_id = ?";
    let mut row = db.one(sql, &values![asked.id])?;
    let (left, all, any): (i64, Option<bool>, Option<bool>) = (row.take(), row.take(), row.take());
    let note = match (all.unwrap_or(was_applied), any.unwrap_or(was_applied)) {
        (true, _) => "reconciled: applied",
        (false, true) => "reconciled: partly applied",
        (false, false) => "reconciled: not applied",
    };
    let is_job: bool =
        db.one("SELECT key_is_borrowed = 0 FROM records WHERE id = ?", &values![asked.id])?.take();
    if left == 0 && asked.effect.is_some() && is_job {
        // The doubt is settled, but the job around it never finished.
        let sql = "UPDATE records SET in_doubt = 0, record = ?, note = ? WHERE id = ?";
        db.execute(
            sql,
            values![
                books::out_of_doubt(&asked.record)?,
                format!("{note}; the job did not finish"),
                asked.id
            ],
        )?;
    } else if left == 0 {
        item::close(&db, vec![asked.id], note)?;
    } else {
        note_what_is_left(&db, asked)?;
    }
    db.commit()
}

/// A new note would void the answers to come, so it waits for the function's last.
fn note_what_is_left(db: &Store, asked: &Item) -> Result<(), Cause> {
    let sql =
        "SELECT DISTINCT function FROM doubts WHERE item_id = ? AND was_applied IS NULL ORDER BY 1";
    let left: Vec<String> = db.all(sql, &values![asked.id], |row| row.take())?;
    if left.iter().any(|function| function == asked.function()) {
        return Ok(());
    }
    db.execute(
        "UPDATE records SET note = ? WHERE id = ? AND (note IS NULL OR note LIKE 'reconciled:%')",
        values![format!("reconciled: all but {}", left.join(", ")), asked.id],
    )
}
