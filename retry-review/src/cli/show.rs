//! `retry-review show`.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use retry_runtime::{Outcome, Record};

use super::{
    item::{Item, parse_id},
    output::{ALARM, Output, PLAIN, Row, count, or_dash},
    when,
};
use crate::{store::Store, time};

const HEADING: [&str; 7] = ["ATTEMPT", "AT", "TOOK", "THEN WAITED", "RESULT", "TAG", "MESSAGE"];

#[derive(Args)]
pub(super) struct Show {
    /// The item's id, from `list`
    #[arg(value_parser = parse_id)]
    id: i64,
}

impl Show {
    pub(super) fn run(&self, store: &Store, out: &mut Output) -> Result<()> {
        let item = Item::find(&store.db, self.id)?
            .with_context(|| format!("there is no item {}", self.id))?;
        if out.json {
            return out.answer(&item, "");
        }
        out.table(&[], summary(&item).into_iter().map(Ok))?;
        out.line(PLAIN, "")?;
        out.table(&HEADING, timeline(&item.record).into_iter().map(Ok))?;
        if item.is_open_doubt() {
            out.line(PLAIN, "")?;
            out.line(
                ALARM,
                "The effect may have happened. Check with the service before repeating it.",
            )?;
        }
        Ok(())
    }
}

fn summary(item: &Item) -> Vec<Row> {
    let record = &item.record;
    let utc = |ms| format!("{} UTC", when::moment(ms));
    let attempts = count(record.attempt_count(), "attempt");
    let doubt = if record.in_doubt() { ", in doubt" } else { "" };
    let fields = [
        ("Item", Some(format!("{} ({})", item.id, item.label()))),
        ("Function", Some(format!("{} ({})", record.function(), record.effect()))),
        ("Started", Some(utc(time::millis(record.started_at())))),
        ("Outcome", Some(format!("{} after {attempts}{doubt}", record.outcome()))),
        ("Tag", record.tag().map(str::to_owned)),
        ("Key", record.idempotency_key().map(str::to_owned)),
        ("Resolved", item.resolved_at.map(utc)),
        ("Note", item.note.clone()),
    ];
    let effects = record.inner_effects().map(|(function, key)| {
        format!("{function}, {}", key.map_or("with no key".into(), |key| format!("key {key}")))
    });
    let unnamed = record.inner_effect_count().saturating_sub(effects.len() as u64);
    let inside = effects.chain((unnamed > 0).then(|| format!("and {unnamed} more")));
    let fields = fields.into_iter().chain(inside.map(|effect| ("Inside", Some(effect))));
    fields.filter_map(|(name, value)| Some(Row::new(PLAIN, &[name, &value?]))).collect()
}

fn timeline(record: &Record) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut push = |cells: [&str; 7]| rows.push(Row::new(PLAIN, &cells));
    // Unknown from the first attempt that was not timed or not kept.
    let mut at = Some(Duration::ZERO);
    let offset = |at: Option<Duration>| or_dash(at.map(|at| format!("+{}", when::span(at))));
    let mut shown = 0;
    for failure in record.failures() {
        let skipped = failure.attempt().saturating_sub(shown).saturating_sub(1);
        if skipped > 0 {
            push([
                "…",
                "-",
                "-",
                "-",
                "-",
                "-",
                &format!("{} not kept", count(skipped, "attempt")),
            ]);
            at = None;
        }
        shown = failure.attempt();
        let waited = Some(failure.waited()).filter(|wait| !wait.is_zero());
        push([
            &shown.to_string(),
            &offset(at),
            &or_dash(failure.took().map(when::span)),
            &or_dash(waited.map(when::span)),
            failure.class().as_str(),
            &or_dash(failure.tag()),
            &or_dash(failure.message()),
        ]);
        if let Some(rejected) = failure.rejected() {
            push(["", "", "", "", "", "", &format!("rejected: {rejected}")]);
        }
        at = at.zip(failure.took()).map(|(at, took)| at.saturating_add(took + failure.waited()));
    }
    if record.attempt_count() > shown {
        let result =
            if record.outcome() == Outcome::Recovered { "succeeded" } else { "unfinished" };
        push([&record.attempt_count().to_string(), &offset(at), "-", "-", result, "-", "-"]);
    }
    rows
}
