//! `retry-review list`.

use std::collections::HashSet;

use anyhow::Result;
use clap::Args;

use super::{
    filter::{Condition, Filter, Several},
    item::unfiled,
    output::{self, ALARM, Output, PLAIN, Row, count, count_with_doubts, or_dash},
    when,
};
use crate::{
    Item,
    books::{KEYS_LAST_MS, OPEN, RUNNING},
    db::{self, Store, values},
    item::{COLUMNS, OPEN_ORDER},
    time,
};

const HEADING: [&str; 9] =
    ["ID", "STATUS", "STARTED (UTC)", "FUNCTION", "OUTCOME", "TAG", "KEY", "FAILED", "NOTE"];

#[derive(Args)]
pub(super) struct List {
    #[command(flatten)]
    filter: Filter,
    /// List the resolved items instead, with their notes
    #[arg(long, conflicts_with = "all")]
    resolved: bool,
    /// List the resolved items too, and the records that needed no review
    #[arg(long)]
    all: bool,
    /// Print only the keys of the jobs that are safe to run again, one a line
    #[arg(long, conflicts_with_all = ["all", "resolved"])]
    keys: bool,
}

impl List {
    pub(super) fn run(&self, store: &Store, out: &mut Output) -> Result<()> {
        let condition = self.filter.condition(store, Several::Accept)?;
        if self.keys {
            return print_keys(store, &condition, out);
        }
        let (status, order, noun) = match (self.all, self.resolved) {
            (true, _) => ("TRUE", "id", "record"),
            (_, true) => ("resolved_ms IS NOT NULL", "id", "resolved item"),
            _ => (OPEN, OPEN_ORDER, "open item"),
        };
        let each_item = |each: &mut dyn FnMut(Item) -> Result<()>| {
            [&unfiled(), "records"].iter().try_for_each(|source| {
                let sql = format!(
                    "SELECT {COLUMNS} FROM {source} WHERE {status} AND {} ORDER BY {order}",
                    condition.sql
                );
                store.for_each(&sql, &condition.values, |mut row| each(Item::from_row(&mut row)?))
            })
        };
        if out.json {
            out.array_of(|push| {
                each_item(&mut |item| push(&serde_json::to_string(&item.json())?))
            })?;
            return Ok(out.syntax("\n")?);
        }
        let mut in_doubt = 0;
        let listed = out.table_of(&HEADING, |push| {
            each_item(&mut |item| {
                in_doubt += usize::from(item.is_open_doubt());
                push(row(&item))
            })
        })?;
        Ok(out.line(PLAIN, &format!("{}.", count_with_doubts(listed, noun, in_doubt)))?)
    }
}

/// Leaves out the jobs that a rerun could do twice, and those that have been run again already or are now.
fn print_keys(store: &Store, condition: &Condition, out: &mut Output) -> Result<()> {
    // A rerun takes a while to get to each job.
    let oldest = time::now() - KEYS_LAST_MS * 23 / 24;
    let select = |condition: &str| {
        format!(
        "SELECT idempotency_key, key_is_borrowed = 0 AND (note IS NULL OR note LIKE 'reconciled:%')
                AND coalesce((SELECT min(is_protected) = 1 AND min(doubts.started_ms) > {oldest} FROM doubts
                              WHERE item_id = id AND coalesce(was_applied, 1) = 1),
                             in_doubt = 0 OR EXISTS (SELECT 1 FROM doubts WHERE item_id = id))
                AND NOT {RUNNING}
         FROM records WHERE {OPEN} AND {condition} ORDER BY {OPEN_ORDER}"
    )
    };
    let sql = format!("SELECT count(*) FROM {} WHERE {}", unfiled(), condition.sql);
    let mut left_out: i64 = store.one(&sql, &condition.values)?.take();
    let read = |row: &mut db::Row| -> (Option<String>, bool) { (row.take(), row.take()) };
    let items = store.all(&select(&condition.sql), &condition.values, read)?;
    // Two functions may share a key, and a rerun of it would reach both, whatever the filter shows.
    let (shown, has_key) =
        (items.iter().filter_map(|(key, _)| key.clone()), "idempotency_key IN (?)");
    let shown = values![shown.collect::<Vec<_>>()];
    let mut sharers = store.all(&select(has_key), &shown, read)?;
    sharers.extend(store.all(
        &format!("SELECT idempotency_key, 0 FROM {} WHERE {has_key}", unfiled()),
        &shown,
        read,
    )?);
    let unsafe_keys: HashSet<_> =
        sharers.iter().filter(|(_, is_safe)| !is_safe).map(|(key, _)| key).collect();
    let (mut keys, mut seen) = (Vec::new(), HashSet::new());
    for (key, _) in &items {
        match key.as_ref().filter(|_| !unsafe_keys.contains(key)) {
            Some(key) => keys.extend(seen.insert(key).then_some(key)),
            None => left_out += 1,
        }
    }
    if left_out > 0 {
        let items = count(left_out, "open item");
        output::tell(&format!(
            "note: left out {items} with no key, or that a rerun could do twice"
        ));
    }
    if out.json {
        out.array(&keys)?;
        return Ok(out.syntax("\n")?);
    }
    Ok(keys.iter().try_for_each(|key| out.line(PLAIN, key))?)
}

fn row(item: &Item) -> Row {
    let record = &item.record;
    let style = if item.is_open_doubt() { ALARM } else { PLAIN };
    let cells = [
        &or_dash(item.filed_id()),
        item.label(),
        &when::moment(time::millis(record.started_at())),
        record.function(),
        record.outcome().as_str(),
        &or_dash(record.tag()),
        &or_dash(record.idempotency_key()),
        &item.count.to_string(),
        item.note().unwrap_or_default(),
    ];
    Row::new(style, &cells)
}
