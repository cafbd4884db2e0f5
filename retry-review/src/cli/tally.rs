//! `retry-review tally`.

use std::{collections::HashSet, process::ExitCode};

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::{
    filter::{Condition, Names, Several},
    item::unfiled,
    output::{ALARM, Output, PLAIN, Row, WARNING, count, or_dash},
    spend::{self, Spend},
    tokens::{self, Tokens},
    when,
};
use crate::{
    books::OPEN,
    db::{self, Store, values},
    time::{self, WEEK_MS},
};

const HEADING: [&str; 9] =
    ["WEEK", "FUNCTION", "TAG", "CLASS", "RECOVERED", "TO REVIEW", "IN DOUBT", "CALLS", ""];
const BAR_WIDTH: u64 = 10;
const CHECK_FAILED: u8 = 3;

#[derive(Args)]
pub(super) struct Tally {
    #[command(flatten)]
    names: Names,
    /// Only failures of this class
    #[arg(long, ignore_case = true, value_parser = ["transient", "repairable", "deterministic", "cancelled", "unknown"])]
    class: Option<String>,
    /// Start at the week that holds an age ("4 weeks"), a date or a week (2027-W04)
    /// [default: the first; with --check, last week]
    #[arg(long, value_name = "WHEN", value_parser = when::parse)]
    since: Option<i64>,
    /// Exit with status 3 if a row is persistent, or an open item of any age is in doubt
    #[arg(long)]
    check: bool,
}

/// The calls of one week, function and tag.
#[derive(Serialize)]
struct Week {
    week: String,
    function: String,
    tag: Option<String>,
    class: String,
    calls: i64,
    recovered: i64,
    to_review: i64,
    in_doubt: i64,
    persistent: bool,
}

#[derive(Serialize)]
struct Summary {
    /// Pairs of a function and a tag.
    persistent: usize,
    open: i64,
    open_in_doubt: i64,
    unstored: i64,
}

impl Tally {
    pub(super) fn run(&self, store: &Store, out: &mut Output, status: &mut ExitCode) -> Result<()> {
        // Otherwise a fault that was fixed long ago would fail every check from then on.
        let since = self.since.or(self.check.then(|| time::now() - WEEK_MS)).map(time::week_of);
        let names = self.names.condition(store, Several::Accept)?;
        let class = self.class.as_deref().map(str::to_lowercase);
        let shown = names.clone().and("week_ms >= ?", since).and("class = ?", class);
        let weeks = store.all(&select_weeks(&shown), &shown.values, Week::from_row)?;
        let persistent =
            weeks.iter().filter(|week| week.persistent).map(|week| (&week.function, &week.tag));
        let summary =
            Summary::read(store, &names, since, persistent.collect::<HashSet<_>>().len())?;
        if self.check && (summary.persistent > 0 || summary.open_in_doubt > 0) {
            *status = CHECK_FAILED.into();
        }

        let (by_function, by_class) =
            (Spend::read(store, &shown, true)?, Spend::read(store, &shown, false)?);
        let (tokens_by_function, tokens) =
            (Tokens::read(store, &shown, true)?, Tokens::read(store, &shown, false)?);
        if out.json {
            out.syntax("{\"summary\":")?;
            out.value(&summary)?;
            out.syntax(",\n\"weeks\":")?;
            out.array(&weeks)?;
            out.syntax(",\n\"spend\":")?;
            out.array(&by_class)?;
            out.syntax(",\n\"spend_by_function\":")?;
            out.array(&by_function)?;
            out.syntax(",\n\"tokens\":")?;
            out.array(&tokens)?;
            out.syntax(",\n\"tokens_by_function\":")?;
            out.array(&tokens_by_function)?;
            return Ok(out.syntax("}\n")?);
        }

        let most = weeks.iter().map(|week| week.calls).max().unwrap_or(1);
        if out.table(&HEADING, weeks.into_iter().map(|week| week.row(most)))? == 0 {
            let since = since.map(|since| format!(" since the start of {}", when::week(since)));
            out.line(PLAIN, &format!("No failures{}.", since.unwrap_or_default()))?;
        }
        out.line(PLAIN, "")?;
        if out.table(&spend::HEADING, by_function.into_iter().chain(by_class).map(Spend::row))? > 0
        {
            out.line(PLAIN, "")?;
        }
        let tokens = tokens_by_function.into_iter().chain(tokens).map(Tokens::row);
        if out.table(&tokens::HEADING, tokens)? > 0 {
            out.line(PLAIN, "")?;
        }
        summary.print(out)
    }
}

/// Calls that neither recovered nor went to review (expected, cancelled) are no sign of a fault.
fn select_weeks(shown: &Condition) -> String {
    format!(
        "SELECT week_ms, function, nullif(tag, ''), string_agg(class, '/' ORDER BY class),
                CAST(sum(calls) AS BIGINT), CAST(sum(recovered) AS BIGINT),
                CAST(sum(to_review) AS BIGINT), CAST(sum(in_doubt) AS BIGINT),
                sum(recovered + to_review) > 0 AND EXISTS (
                    SELECT 1 FROM weekly_calls AS other
                    WHERE other.week_ms IN (this.week_ms - {WEEK_MS}, this.week_ms + {WEEK_MS})
                      AND other.function = this.function AND other.tag = this.tag
                      AND other.recovered + other.to_review > 0
                )
         FROM weekly_calls AS this WHERE {} GROUP BY week_ms, function, tag ORDER BY 1, 5 DESC, 2, tag",
        shown.sql
    )
}

impl Week {
    fn from_row(row: &mut db::Row) -> Self {
        Self {
            week: when::week(row.take()),
            function: row.take(),
            tag: row.take(),
            class: row.take(),
            calls: row.take(),
            recovered: row.take(),
            to_review: row.take(),
            in_doubt: row.take(),
            persistent: row.take(),
        }
    }

    fn row(self, most: i64) -> Row {
        let bar = (self.calls.unsigned_abs() * BAR_WIDTH).div_ceil(most.unsigned_abs().max(1));
        let digits = most.to_string().len();
        let (style, mark) = if self.persistent { (WARNING, "persistent") } else { (PLAIN, "") };
        let cells = [
            self.week,
            self.function,
            or_dash(self.tag),
            self.class,
            self.recovered.to_string(),
            self.to_review.to_string(),
            self.in_doubt.to_string(),
            format!("{:digits$} {}", self.calls, "█".repeat(bar as usize)),
            mark.into(),
        ];
        Row::new(style, &cells)
    }
}

impl Summary {
    fn read(
        store: &Store,
        names: &Condition,
        since: Option<i64>,
        persistent: usize,
    ) -> Result<Self> {
        let (mut open, mut open_in_doubt) = (0, 0);
        for source in ["records", &unfiled()] {
            let sql = format!(
                "SELECT count(*), CAST(sum(in_doubt) AS BIGINT) FROM {source} WHERE {OPEN} AND {}",
                names.sql
            );
            let mut row = store.one(&sql, &names.values)?;
            open += row.take::<i64>();
            open_in_doubt += row.take::<i64>();
        }
        let sql = "SELECT CAST(sum(records) AS BIGINT) FROM weekly_unstored WHERE week_ms >= ?";
        let unstored = store.one(sql, &values![since.unwrap_or(i64::MIN)])?.take();
        Ok(Self { persistent, open, open_in_doubt, unstored })
    }

    fn print(&self, out: &mut Output) -> Result<()> {
        if self.persistent > 0 {
            let faults = count(self.persistent, "persistent fault");
            out.line(
                WARNING,
                &format!("{faults}: the same function and tag in two weeks running."),
            )?;
        }
        if self.unstored > 0 {
            let records = count(self.unstored, "record");
            out.line(ALARM, &format!("{records} could not be stored, and went to the log."))?;
        }
        let style = if self.open_in_doubt > 0 { ALARM } else { PLAIN };
        let open = count(self.open, "open item");
        Ok(out.line(style, &format!("{open}, {} in doubt.", self.open_in_doubt))?)
    }
}
