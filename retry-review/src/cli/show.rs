//! `retry-review show`.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use retry_runtime::{Outcome, Record, Tokens};

use super::{
    item::parse_id,
    output::{ALARM, Output, PLAIN, Row, count, or_dash},
    when,
};
use crate::{
    Item,
    db::{Store, values},
    error::Cause,
    time,
};

const HEADING: [&str; 7] = ["ATTEMPT", "AT", "TOOK", "THEN WAITED", "RESULT", "TAG", "MESSAGE"];

#[derive(Args)]
pub(super) struct Show {
    /// The item's id, from `list`
    #[arg(value_parser = parse_id)]
    id: i64,
}

impl Show {
    pub(super) fn run(&self, store: &Store, out: &mut Output) -> Result<()> {
        let item =
            Item::find(store, self.id)?.with_context(|| format!("there is no item {}", self.id))?;
        let sql = "SELECT record FROM history WHERE item_id = ? ORDER BY ended_ms, started_ms DESC";
        let records =
            store.all(sql, &values![self.id], |row| serde_json::from_str(&row.take::<String>()))?;
        let records: Result<Vec<Record>, _> = records.into_iter().collect();
        let mut records = records.map_err(|error| Cause::Unparsable(self.id, error))?;
        let is_summary = !records.is_empty();
        records.extend((!is_summary).then(|| item.record.clone()));
        if out.json {
            let mut json = item.json();
            json.records = Some(&records);
            return out.answer(&json, "");
        }
        out.table(&[], summary(&item, is_summary))?;
        for record in &records {
            if is_summary {
                out.line(PLAIN, "")?;
                out.table(&[], rows(facts(record)))?;
            }
            out.line(PLAIN, "")?;
            out.table(&HEADING, timeline(record))?;
        }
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

type Fact = (&'static str, Option<String>);

fn rows(facts: impl IntoIterator<Item = Fact>) -> Vec<Row> {
    facts.into_iter().filter_map(|(name, value)| Some(Row::new(PLAIN, &[name, &value?]))).collect()
}

fn utc(ms: i64) -> String {
    format!("{} UTC", when::moment(ms))
}

fn summary(item: &Item, is_summary: bool) -> Vec<Row> {
    let job = vec![
        ("Job", Some(item.function().to_owned())),
        ("Key", item.key().map(str::to_owned)),
        ("Failed", Some(count(item.count, "time"))),
    ];
    let name = [("Item", Some(format!("{} ({})", item.id, item.label())))];
    let status = [("Resolved", item.resolved_ms.map(utc)), ("Note", item.note.clone())];
    rows(name.into_iter().chain(if is_summary { job } else { facts(&item.record) }).chain(status))
}

fn facts(record: &Record) -> Vec<Fact> {
    let attempts = count(record.attempt_count(), "attempt");
    let doubt = if record.in_doubt() { ", in doubt" } else { "" };
    let outcome = match record.outcome() {
        Outcome::Unfinished => {
            "unfinished: its process ended before the caller had a result".into()
        }
        outcome => format!("{outcome} after {attempts}{doubt}"),
    };
    let facts = [
        ("Function", Some(format!("{} ({})", record.function(), record.effect()))),
        ("Started", Some(utc(time::millis(record.started_at())))),
        ("Outcome", Some(outcome)),
        ("Tag", record.tag().map(str::to_owned)),
        ("Key", record.idempotency_key().map(str::to_owned)),
        ("Advice", record.advice().map(str::to_owned)),
    ];
    let effects = record.inner_effects().map(|(function, key)| {
        format!("{function}, {}", key.map_or("with no key".into(), |key| format!("key {key}")))
    });
    let unnamed = record.inner_effect_count().saturating_sub(effects.len() as u64);
    let inside = effects.chain((unnamed > 0).then(|| format!("and {unnamed} more")));
    facts.into_iter().chain(inside.map(|effect| ("Inside", Some(effect)))).collect()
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
        if let Some(Tokens { input, output }) = failure.tokens() {
            push(["", "", "", "", "", "", &format!("tokens: {input} in, {output} out")]);
        }
        if let Some(rejected) = failure.rejected() {
            push(["", "", "", "", "", "", &format!("rejected: {rejected}")]);
        }
        at = at
            .zip(failure.took())
            .map(|(at, took)| at.saturating_add(took).saturating_add(failure.waited()));
    }
    if record.attempt_count() > shown {
        let result =
            if record.outcome() == Outcome::Recovered { "succeeded" } else { "unfinished" };
        push([&record.attempt_count().to_string(), &offset(at), "-", "-", result, "-", "-"]);
    }
    rows
}
