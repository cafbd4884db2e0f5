//! Filters as people type them, turned into SQL.

use anyhow::{Result, ensure};
use clap::Args;
use retry_runtime::Outcome;

use super::{output, when};
use crate::{
    db::{Store, Value},
    names,
};

/// A `WHERE` clause. What users type is only ever a parameter.
#[derive(Clone)]
pub(super) struct Condition {
    pub(super) sql: String,
    pub(super) values: Vec<Value>,
}

impl Condition {
    pub(super) fn new(sql: &str) -> Self {
        Self { sql: format!("({sql})"), values: Vec::new() }
    }

    /// Adds a test with one `?`, if there is a value for it.
    pub(super) fn and(mut self, test: &str, value: Option<impl Into<Value>>) -> Self {
        if let Some(value) = value {
            self.sql = format!("{} AND {test}", self.sql);
            self.values.push(value.into());
        }
        self
    }

    /// Adds a test with one `IN (?)`, if any values were typed.
    fn and_any(self, test: &str, typed: &[String]) -> Self {
        self.and(test, (!typed.is_empty()).then(|| typed.to_vec()))
    }
}

#[derive(Args)]
pub(super) struct Names {
    /// Only this function or module: `billing::charge`, `charge` or `billing`. Can be repeated
    #[arg(long, short, value_name = "NAME", value_parser = not_blank)]
    function: Vec<String>,
    /// Only this tag; `-` for none. Can be repeated
    #[arg(long, short, value_parser = not_blank)]
    tag: Vec<String>,
}

/// What to do when a typed name fits several stored ones.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Several {
    Accept,
    Refuse,
}

impl Names {
    pub(super) fn condition(&self, store: &Store, several: Several) -> Result<Condition> {
        let mut condition = Condition::new("TRUE");
        for (column, typed) in [("function", &self.function), ("tag", &self.tag)] {
            let mut names = Vec::new();
            for typed in typed {
                let find = if column == "tag" { names::tags } else { names::functions };
                let found = find(store, typed)?;
                if found.is_empty() {
                    output::tell(&format!("note: no record has the {column} `{typed}`"));
                }
                ensure!(
                    found.len() < 2 || several == Several::Accept,
                    "`{typed}` could mean {}; give each --{column} in full. Nothing was changed",
                    found.join(" or ")
                );
                names.extend(found);
            }
            condition =
                condition.and(&format!("{column} IN (?)"), (!typed.is_empty()).then_some(names));
        }
        Ok(condition)
    }
}

#[derive(Args)]
pub(super) struct Filter {
    #[command(flatten)]
    names: Names,
    /// Only this outcome, such as `exhausted`. Can be repeated
    #[arg(long, short, value_delimiter = ',', value_parser = outcome)]
    outcome: Vec<String>,
    /// Only this idempotency key. Can be repeated
    #[arg(long, short, allow_hyphen_values = true, value_parser = not_blank)]
    key: Vec<String>,
    /// Only calls whose effect may have happened
    #[arg(long)]
    in_doubt: bool,
    /// Only calls newer than an age (36h, 7d, "2 weeks"), a date or a week (2027-W04)
    #[arg(long, visible_alias = "newer-than", value_name = "WHEN", value_parser = when::parse)]
    since: Option<i64>,
    /// Only calls older than an age, a date or a week
    #[arg(long, visible_alias = "before", value_name = "WHEN", value_parser = when::parse)]
    older_than: Option<i64>,
}

impl Filter {
    pub(super) const fn is_empty(&self) -> bool {
        let Self { names: Names { function, tag }, outcome, key, in_doubt, since, older_than } =
            self;
        function.is_empty()
            && tag.is_empty()
            && outcome.is_empty()
            && key.is_empty()
            && !*in_doubt
            && since.is_none()
            && older_than.is_none()
    }

    pub(super) fn condition(&self, store: &Store, several: Several) -> Result<Condition> {
        if let (Some(since), Some(until)) = (self.since, self.older_than) {
            ensure!(
                since < until,
                "no call is both newer than --since and older than --older-than"
            );
        }
        Ok(self
            .names
            .condition(store, several)?
            .and_any("outcome IN (?)", &self.outcome)
            .and_any("trim(idempotency_key) IN (?)", &self.key)
            .and("in_doubt = ?", self.in_doubt.then_some(true))
            .and("started_ms >= ?", self.since)
            .and("started_ms < ?", self.older_than))
    }
}

/// A misspelt one would match nothing, and look like an empty queue.
fn outcome(typed: &str) -> Result<String, serde_json::Error> {
    let name = typed.trim().to_lowercase().replace(['-', ' '], "_");
    serde_json::from_value::<Outcome>(name.into()).map(|outcome| outcome.as_str().into())
}

/// A blank value is most often a shell variable that was never set.
pub(super) fn not_blank(typed: &str) -> Result<String, &'static str> {
    Some(typed.trim()).filter(|text| !text.is_empty()).map(str::to_owned).ok_or("it is blank")
}
