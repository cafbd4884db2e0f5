//! `retry-review resolve`.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use clap::Args;
use rusqlite::Connection;
use serde::Serialize;

use super::{
    filter::{Condition, Filter, OPEN, Several, not_blank},
    item::{Item, Status, in_steps, parse_id},
    output::{Output, count_with_doubts},
    when,
};
use crate::{store::Store, time};

#[derive(Args)]
pub(super) struct Resolve {
    /// The items to close. If one of them is not open, none is closed
    #[arg(value_name = "ID", value_delimiter = ',', value_parser = parse_id)]
    ids: Vec<i64>,
    /// What was found or done
    #[arg(long, short, value_name = "TEXT", value_parser = not_blank)]
    note: String,
    #[command(flatten)]
    filter: Filter,
    /// Close every open item
    #[arg(long, conflicts_with = "ids")]
    all: bool,
}

#[derive(Default, Serialize)]
struct Resolved {
    resolved: usize,
    in_doubt: usize,
}

impl Resolve {
    pub(super) fn run(&self, store: &Store, out: &mut Output) -> Result<()> {
        let mut total = Resolved::default();
        match (self.ids.is_empty(), self.filter.is_empty()) {
            (true, true) if !self.all => bail!("say what to resolve: ids, a filter or --all"),
            (false, false) => bail!("give ids or a filter, not both"),
            (false, true) => self.by_id(store, &mut total)?,
            (true, _) => {
                let mut condition = self.filter.condition(store, Several::Refuse)?;
                condition.sql = format!("{OPEN} AND {}", condition.sql);
                in_steps(store, &condition, |db, step| self.close(db, step, &mut total))?;
            }
        }
        let items = count_with_doubts(total.resolved, "item", total.in_doubt);
        out.answer(&total, &format!("Resolved {items}."))
    }

    fn by_id(&self, store: &Store, total: &mut Resolved) -> Result<()> {
        let ids: BTreeSet<_> = self.ids.iter().copied().collect();
        let db = store.begin()?;
        let mut faults = Vec::new();
        for &id in &ids {
            faults.push(match Item::find(&db, id)? {
                None => format!("there is no item {id}"),
                Some(Item { status: Status::Open, .. }) => continue,
                Some(Item { resolved_at: Some(at), .. }) => {
                    format!("item {id} was already resolved at {} UTC", when::moment(at))
                }
                Some(_) => format!("item {id} needs no review"),
            });
        }
        ensure!(faults.is_empty(), "{}. Nothing was changed", faults.join("; "));
        self.close(&db, &Condition::new(OPEN).with_ids(serde_json::to_string(&ids)?), total)?;
        Ok(db.commit()?)
    }

    fn close(&self, db: &Connection, items: &Condition, total: &mut Resolved) -> Result<()> {
        let mut update = db.prepare_cached(&format!(
            "UPDATE records NOT INDEXED SET resolved_ms = ?, note = ? WHERE {} RETURNING in_doubt",
            items.sql
        ))?;
        let set = [time::now().into(), self.note.clone().into()];
        let values = rusqlite::params_from_iter(set.iter().chain(&items.values));
        for in_doubt in update.query_map(values, |row| row.get::<_, bool>(0))? {
            total.resolved += 1;
            total.in_doubt += usize::from(in_doubt?);
        }
        Ok(())
    }
}
