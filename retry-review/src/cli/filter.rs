//! Filters as people type them, turned into SQL.

use anyhow::{Result, ensure};
use clap::Args;
use rusqlite::{ParamsFromIter, params_from_iter, types::Value};

use super::{output, when};
use crate::store::Store;

/// Spelt as in the index `open_items`, so that SQLite uses it.
pub(super) const OPEN: &str = "needs_review AND resolved_ms IS NULL";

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

    /// Narrows it to the ids in a JSON array.
    pub(super) fn with_ids(self, ids: String) -> Self {
        self.and("id IN (SELECT value FROM json_each(?))", Some(ids))
    }

    pub(super) fn params(&self) -> ParamsFromIter<&[Value]> {
        params_from_iter(self.values.as_slice())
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
                let found = stored_names(store, column, typed)?;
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
            let names = (!typed.is_empty()).then(|| serde_json::json!(names).to_string());
            // The `+` keeps SQLite on the index that gives the order.
            let test = format!("+{column} IN (SELECT value FROM json_each(?))");
            condition = condition.and(&test, names);
        }
        Ok(condition)
    }
}

/// `typed` itself if it is stored, or else the names that hold it as whole path segments, in any case.
fn stored_names(store: &Store, column: &str, typed: &str) -> Result<Vec<String>> {
    let segments = |name: &str| format!("::{}::", name.to_lowercase());
    let wanted = segments(typed.trim_end_matches("()").trim_end_matches('*').trim_matches(':'));
    let mut select = store.db.prepare(&format!("SELECT DISTINCT {column} FROM weekly_calls"))?;
    let mut found = Vec::new();
    for name in select.query_map([], |row| row.get::<_, String>(0))? {
        let name = name?;
        if name == typed {
            return Ok(vec![name]);
        }
        let fits = if name.is_empty() { typed == "-" } else { segments(&name).contains(&wanted) };
        if fits {
            found.push(name);
        }
    }
    Ok(found)
}

#[derive(Args)]
pub(super) struct Filter {
    #[command(flatten)]
    names: Names,
    /// Only this idempotency key
    #[arg(long, short, allow_hyphen_values = true, value_parser = not_blank)]
    key: Option<String>,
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
        let Self { names: Names { function, tag }, key, in_doubt, since, older_than } = self;
        function.is_empty()
            && tag.is_empty()
            && key.is_none()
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
            .and("trim(idempotency_key) = ?", self.key.clone())
            .and("in_doubt = ?", self.in_doubt.then_some(true))
            .and("started_ms >= ?", self.since)
            .and("started_ms < ?", self.older_than))
    }
}

/// A blank value is most often a shell variable that was never set.
pub(super) fn not_blank(typed: &str) -> Result<String, &'static str> {
    Some(typed.trim()).filter(|text| !text.is_empty()).map(str::to_owned).ok_or("it is blank")
}
