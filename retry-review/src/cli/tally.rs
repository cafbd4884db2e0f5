//! `retry-review tally`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::{
    filter::{Condition, Names, OPEN, Several},
    output::{ALARM, Output, PLAIN, Row, WARNING, count, or_dash},
    spend::{self, Spend},
    when,
};
use crate::{
    store::Store,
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
    persistent: i64,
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
        let weeks = select_weeks(&shown);

        let select = format!(
            "SELECT count(DISTINCT json_array(function, tag)) FILTER (WHERE persistent),
                    coalesce(max(calls), 1) FROM ({weeks})"
        );
        let (persistent, most): (i64, i64) =
            store.db.query_one(&select, shown.params(), |row| row.try_into())?;
        let summary = Summary::read(store, &names, since, persistent)?;
        if self.check && (summary.persistent > 0 || summary.open_in_doubt > 0) {
            *status = CHECK_FAILED.into();
        }

        let mut weeks =
            store.db.prepare(&format!("{weeks} ORDER BY week_ms, calls DESC, function, tag"))?;
        let weeks = weeks.query_and_then(shown.params(), Week::from_row)?;
        let mut by_function = store.db.prepare(&Spend::select(&shown, true))?;
        let by_function = by_function.query_and_then(shown.params(), Spend::from_row)?;
        let mut by_class = store.db.prepare(&Spend::select(&shown, false))?;
        let by_class = by_class.query_and_then(shown.params(), Spend::from_row)?;
        if out.json {
            out.syntax("{\"summary\":")?;
            out.value(&summary)?;
            out.syntax(",\n\"weeks\":")?;
            out.array(weeks)?;
            out.syntax(",\n\"spend\":")?;
            out.array(by_class)?;
            out.syntax(",\n\"spend_by_function\":")?;
            out.array(by_function)?;
            return Ok(out.syntax("}\n")?);
        }

        if out.table(&HEADING, weeks.map(|week| Ok(week?.row(most))))? == 0 {
            let since = since.map(|since| format!(" since the start of {}", when::week(since)));
            out.line(PLAIN, &format!("No failures{}.", since.unwrap_or_default()))?;
        }
        out.line(PLAIN, "")?;
        if out.table(&spend::HEADING, by_function.chain(by_class).map(|spend| Ok(spend?.row())))?
            > 0
        {
            out.line(PLAIN, "")?;
        }
        summary.print(out)
    }
}

/// Calls that neither recovered nor went to review (expected, cancelled) are no sign of a fault.
fn select_weeks(shown: &Condition) -> String {
    format!(
        "SELECT week_ms, function, nullif(tag, '') AS tag, group_concat(class, '/'),
                sum(calls) AS calls, sum(recovered), sum(to_review), sum(in_doubt),
                sum(recovered + to_review) > 0 AND EXISTS (
                    SELECT 1 FROM weekly_calls AS other
                    WHERE other.week_ms IN (this.week_ms - {WEEK_MS}, this.week_ms + {WEEK_MS})
                      AND other.function = this.function AND other.tag = this.tag
                      AND other.recovered + other.to_review > 0
                ) AS persistent
         FROM weekly_calls AS this WHERE {} GROUP BY week_ms, function, this.tag",
        shown.sql
    )
}

impl Week {
    fn from_row(row: &rusqlite::Row) -> Result<Self> {
        let (week, function, tag, class, calls, recovered, to_review, in_doubt, persistent) =
            row.try_into()?;
        let week = when::week(week);
        Ok(Self { week, function, tag, class, calls, recovered, to_review, in_doubt, persistent })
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
    fn read(store: &Store, names: &Condition, since: Option<i64>, persistent: i64) -> Result<Self> {
        let select = format!(
            "SELECT count(*), coalesce(sum(in_doubt), 0) FROM records WHERE {OPEN} AND {}",
            names.sql
        );
        let (open, open_in_doubt) =
            store.db.query_one(&select, names.params(), |row| row.try_into())?;
        let unstored = store.db.query_one(
            "SELECT coalesce(sum(records), 0) FROM weekly_unstored WHERE week_ms >= ?",
            [since.unwrap_or(i64::MIN)],
            |row| row.get(0),
        )?;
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
