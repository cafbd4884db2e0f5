//! Items as the tool prints and changes them.

use retry_runtime::Record;
use serde::Serialize;

use super::when;
use crate::Item;

/// An item as JSON.
#[derive(Serialize)]
pub(super) struct Json<'a> {
    id: Option<i64>,
    status: &'static str,
    #[serde(flatten)]
    record: &'a Record,
    count: i64,
    resolved_at: Option<String>,
    note: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) records: Option<&'a [Record]>,
}

impl Item {
    pub(super) fn json(&self) -> Json<'_> {
        let status = match self.resolved_ms {
            Some(_) => "resolved",
            None if self.is_open() => "open",
            None => "no_review",
        };
        let (resolved_at, note) = (self.resolved_ms.map(when::rfc3339), self.note());
        Json {
            id: self.filed_id(),
            status,
            record: &self.record,
            count: self.count,
            resolved_at,
            note,
            records: None,
        }
    }

    /// An effect whose process is gone has none until someone who may write has filed it.
    pub(super) fn filed_id(&self) -> Option<i64> {
        Some(self.id).filter(|id| *id > 0)
    }

    pub(super) const fn is_open_doubt(&self) -> bool {
        self.is_open() && self.in_doubt()
    }

    pub(super) const fn label(&self) -> &'static str {
        match self.resolved_ms {
            Some(_) => "resolved",
            None if self.is_open_doubt() => "IN DOUBT",
            None if self.is_open() => "open",
            None => "no review",
        }
    }
}

/// The effects that are in doubt and not yet filed, with the columns of `records`.
pub(super) fn unfiled() -> String {
    format!(
        "(SELECT 0 AS id, started_ms, function, '' AS tag, 'unfinished' AS outcome, idempotency_key,
                 1 AS needs_review, CAST(1 AS BIGINT) AS in_doubt, CAST(NULL AS BIGINT) AS resolved_ms, NULL AS note,
                 1 AS failed_calls, record
          FROM intents WHERE {}) AS unfiled",
        crate::books::LAPSED
    )
}

pub(super) fn parse_id(typed: &str) -> Result<i64, &'static str> {
    let id = typed.trim().trim_start_matches('#').parse();
    id.map_err(|_| "an id is a number from the first column of `list`")
}
