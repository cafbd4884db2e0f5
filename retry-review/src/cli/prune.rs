//! `retry-review prune`.

use anyhow::Result;
use clap::Args;

use super::{
    filter::{Condition, OPEN},
    item::in_steps,
    output::{Output, count},
    when,
};
use crate::store::Store;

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
        in_steps(store, &old, |db, step| {
            pruned +=
                db.execute(&format!("DELETE FROM records WHERE {}", step.sql), step.params())?;
            Ok(())
        })?;
        let sentence = format!(
            "Pruned {} closed before {} UTC. Open items and the tally are kept.",
            count(pruned, "record"),
            when::moment(self.older_than)
        );
        out.answer(&serde_json::json!({ "pruned": pruned }), &sentence)
    }
}
