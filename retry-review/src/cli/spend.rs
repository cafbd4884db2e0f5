//! What retries cost, and how often each paid off.

use std::time::Duration;

use serde::Serialize;

use super::{
    filter::Condition,
    output::{PLAIN, Row, or_dash},
    when,
};
use crate::{
    db::{self, Store},
    error::Cause,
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
    /// Each function's spend, or the sum of all.
    pub(super) fn read(
        store: &Store,
        condition: &Condition,
        by_function: bool,
    ) -> Result<Vec<Self>, Cause> {
        let function = if by_function { "function" } else { "CAST(NULL AS TEXT)" };
        let sum =
            |column, test: &str| format!("CAST(sum({column}) FILTER (WHERE {test}) AS BIGINT)");
        let payoffs = [1, 2, 3, 4]
            .map(|n| ["tried", "paid_off"].map(|it| sum(it, &format!("nth = {n}"))).join(", "));
        let sql = format!(
            "SELECT {function}, class, {}, {}, {} FROM weekly_retries WHERE {} GROUP BY 1, 2 ORDER BY 1, 2 DESC",
            sum("tried", "TRUE"),
            sum("time_ms", "TRUE"),
            payoffs.join(", "),
            condition.sql
        );
        let payoff = |row: &mut db::Row| Payoff { tried: row.take(), paid_off: row.take() };
        store.all(&sql, &condition.values, |row| Self {
            function: row.take(),
            class: row.take(),
            extra_attempts: row.take(),
            time_ms: row.take(),
            first: payoff(row),
            second: payoff(row),
            third: payoff(row),
            later: payoff(row),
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
