//! `retry-review list`.

use anyhow::Result;
use clap::Args;

use super::{
    filter::{Filter, OPEN, Several},
    item::{self, Item},
    output::{ALARM, Output, PLAIN, Row, count_with_doubts, or_dash},
    when,
};
use crate::{store::Store, time};

#[derive(Args)]
pub(super) struct List {
    #[command(flatten)]
    filter: Filter,
    /// List the resolved items instead, with their notes
    #[arg(long, conflicts_with = "all")]
    resolved: bool,
    /// List every record: open, resolved, or in no need of review
    #[arg(long)]
    all: bool,
}

impl List {
    pub(super) fn run(&self, store: &Store, out: &mut Output) -> Result<()> {
        let condition = self.filter.condition(store, Several::Accept)?;
        let (status, order, noun) = match (self.all, self.resolved) {
            (true, _) => ("TRUE", "id", "record"),
            (_, true) => ("resolved_ms IS NOT NULL", "id", "resolved item"),
            _ => (OPEN, "in_doubt DESC, started_ms, id", "open item"),
        };
        let select =
            format!("{} WHERE {status} AND {} ORDER BY {order}", item::SELECT, condition.sql);
        let mut select = store.db.prepare(&select)?;
        let items = select.query_and_then(condition.params(), Item::from_row)?;
        if out.json {
            out.array(items)?;
            return Ok(out.syntax("\n")?);
        }

        let note = if status == OPEN { "" } else { "NOTE" };
        let heading = ["ID", "STATUS", "STARTED (UTC)", "FUNCTION", "OUTCOME", "TAG", "KEY", note];
        let mut in_doubt = 0;
        let items = items
            .inspect(|item| in_doubt += usize::from(item.as_ref().is_ok_and(Item::is_open_doubt)));
        let listed = out.table(&heading, items.map(|item| Ok(row(item?))))?;
        Ok(out.line(PLAIN, &format!("{}.", count_with_doubts(listed, noun, in_doubt)))?)
    }
}

fn row(item: Item) -> Row {
    let record = &item.record;
    let style = if item.is_open_doubt() { ALARM } else { PLAIN };
    let cells = [
        &item.id.to_string(),
        item.label(),
        &when::moment(time::millis(record.started_at())),
        record.function(),
        record.outcome().as_str(),
        &or_dash(record.tag()),
        &or_dash(record.idempotency_key()),
        item.note.as_deref().unwrap_or_default(),
    ];
    Row::new(style, &cells)
}
