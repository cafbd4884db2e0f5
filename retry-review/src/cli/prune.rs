//! `retry-review prune`.

use anyhow::Result;
use clap::Args;

use super::{
    filter::Condition,
    output::{Output, count},
    steps::in_steps,
    when,
};
use crate::{
    books::OPEN,
    db::{Store, values},
};

#[derive(Args)]
pub(super) struct Prune {
    /// An age, a date or a week. An item's age counts from when it was resolved
    #[arg(long, visible_alias = "before", value_name = "WHEN", default_value = "30d", value_parser = when::parse)]
    older_than: i64,
}

impl Prune {
    pub(super) fn run(&self, store: &Store, out: &mut Output) -> Result<()> {
        let old = Condition::new(&format!("NOT ({OPEN})"))
            .and("coalesce(resolved_ms, started_ms) < ?", Some(self.older_than));
        let mut pruned = 0;
        in_steps(store, &old, |db, ids| {
            pruned += ids.len();
            for (table, column) in
                [("history", "item_id"), ("doubts", "item_id"), ("records", "id")]
            {
                db.execute(
                    &format!("DELETE FROM {table} WHERE {column} IN (?)"),
                    values![ids.clone()],
                )?;
            }
            Ok(())
        })?;
        let db = store.begin()?;
        let sql = "DELETE FROM processes WHERE has_ended = 1 AND seen_ms < ? AND id NOT IN (SELECT process_id FROM intents)";
        db.execute(sql, values![self.older_than])?;
        db.commit()?;
        let sentence = format!(
            "Pruned {} closed before {} UTC. Open items and the tally are kept.",
            count(pruned, "record"),
            when::moment(self.older_than)
        );
        out.answer(&serde_json::json!({ "pruned": pruned }), &sentence)
    }
}
