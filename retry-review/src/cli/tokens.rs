//! The tokens that failed attempts used.

use serde::Serialize;

use super::{
    filter::Condition,
    output::{PLAIN, Row},
};
use crate::{db::Store, error::Cause};

pub(super) const HEADING: [&str; 5] =
    ["FUNCTION", "CLASS", "FAILED ATTEMPTS", "INPUT TOKENS", "OUTPUT TOKENS"];

/// Those of one class, in one function or in all.
#[derive(Serialize)]
pub(super) struct Tokens {
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<String>,
    class: String,
    attempts: i64,
    input_tokens: i64,
    output_tokens: i64,
}

impl Tokens {
    pub(super) fn read(
        store: &Store,
        condition: &Condition,
        by_function: bool,
    ) -> Result<Vec<Self>, Cause> {
        let function = if by_function { "function" } else { "CAST(NULL AS TEXT)" };
        let sql = format!(
            "SELECT {function}, class, CAST(sum(attempts) AS BIGINT), CAST(sum(input) AS BIGINT),
                    CAST(sum(output) AS BIGINT)
             FROM weekly_tokens WHERE {} GROUP BY 1, 2 ORDER BY 1, 2 DESC",
            condition.sql
        );
        store.all(&sql, &condition.values, |row| Self {
            function: row.take(),
            class: row.take(),
            attempts: row.take(),
            input_tokens: row.take(),
            output_tokens: row.take(),
        })
    }

    pub(super) fn row(self) -> Row {
        let [attempts, input, output] =
            [self.attempts, self.input_tokens, self.output_tokens].map(|count| count.to_string());
        let function = self.function.unwrap_or_else(|| "(all)".into());
        Row::new(PLAIN, &[function, self.class, attempts, input, output])
    }
}
