//! Changes many items without holding the store for long.

use std::{thread, time::Duration};

use anyhow::Result;

use super::filter::Condition;
use crate::db::{Row, Store, values};

/// Gives `change` the ids of the records that fit `condition`, a few at a time. One long transaction
/// would lock out the services that write to the store, and their records would go to the log.
pub(super) fn in_steps(
    store: &Store,
    condition: &Condition,
    mut change: impl FnMut(&Store, Vec<i64>) -> Result<()>,
) -> Result<()> {
    // `IS TRUE` keeps both stores from choosing an index that is not in order of id.
    let select = |range: &str| {
        format!(
            "SELECT id FROM records WHERE ({}) IS TRUE AND {range} ORDER BY id LIMIT 1000",
            condition.sql
        )
    };
    let with = |more| [condition.values.clone(), more].concat();
    // Records that arrive from now on have not been seen by anyone.
    let (newest, mut done): (i64, i64) = (store.one("SELECT max(id) FROM records", &[])?.take(), 0);
    loop {
        let ids: Vec<i64> =
            store.all(&select("id > ? AND id <= ?"), &with(values![done, newest]), Row::take)?;
        let Some(&last) = ids.last() else { return Ok(()) };
        let db = store.begin()?;
        db.take_turn()?;
        change(&db, db.all(&select("id IN (?)"), &with(values![ids]), Row::take)?)?;
        db.commit()?;
        done = last;
        thread::sleep(Duration::from_millis(3));
    }
}
