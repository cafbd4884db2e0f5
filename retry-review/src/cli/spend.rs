//! What retries cost, and how often each paid off.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::{
    filter::Condition,
    output::{PLAIN, Row, or_dash},
    when,
};

pub(super) const HEADING: [&str; 8] =
    ["FUNCTION", "CLASS", "EXTRA ATTEMPTS", "TIME", "1ST PAID OFF", "2ND", "3RD", "LATER"];

/// The retries of one class, in one function or in all.
#[derive(Serialize)]
pub(super) struct Spend {
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<String>,
    class: String,
    extra_attempts: i64,
    time_ms: i64,
    first: Payoff,
    second: Payoff,
    third: Payoff,
    later: Payoff,
}

#[derive(Serialize)]
struct Payoff {
    tried: i64,
    paid_off: i64,
}

impl Spend {
    /// The query for each function's spend, or for the sum of all.
    pub(super) fn select(condition: &Condition, by_function: bool) -> String {
        let function = if by_function { "function" } else { "NULL" };
        let payoffs =
            [1, 2, 3, 4].map(|n| format!("sum(tried * (nth = {n})), sum(paid_off * (nth = {n}))"));
        format!(
            "SELECT {function}, class, sum(tried), sum(time_ms), {} FROM weekly_retries
             WHERE {} GROUP BY 1, 2 ORDER BY 1, 2 DESC",
            payoffs.join(", "),
            condition.sql
        )
    }

    pub(super) fn from_row(row: &rusqlite::Row) -> Result<Self> {
        let payoff = |at| anyhow::Ok(Payoff { tried: row.get(at)?, paid_off: row.get(at + 1)? });
        Ok(Self {
            function: row.get(0)?,
            class: row.get(1)?,
            extra_attempts: row.get(2)?,
            time_ms: row.get(3)?,
            first: payoff(4_usize)?,
            second: payoff(6)?,
            third: payoff(8)?,
            later: payoff(10)?,
        })
    }

    pub(super) fn row(self) -> Row {
        let mut cells = vec![
            self.function.unwrap_or_else(|| "(all)".into()),
            self.class,
            self.extra_attempts.to_string(),
            when::span(Duration::from_millis(self.time_ms.unsigned_abs())),
        ];
        cells.extend([self.first, self.second, self.third, self.later].map(
            |Payoff { tried, paid_off }| {
                let percent = (100 * paid_off + tried / 2).checked_div(tried);
                or_dash(percent.map(|percent| format!("{paid_off}/{tried} {percent}%")))
            },
        ));
        Row::new(PLAIN, &cells)
    }
}
