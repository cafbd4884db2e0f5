//! How what calls report changes a store. It is the same for both kinds.

mod batch;
mod desk;
mod filing;
mod intents;
mod mending;
mod sums;

use std::borrow::Cow;

use retry_runtime::Record;

pub(crate) use batch::{Batch, Event, News, Process};
pub(crate) use filing::out_of_doubt;
#[cfg(feature = "cli")]
pub(crate) use intents::LAPSED;
pub(crate) use intents::{HEARTBEAT, LEASE, Strike, sweep, sweep_once};
#[cfg(feature = "cli")]
pub(crate) use mending::KEYS_LAST_MS;
pub(crate) use mending::TWICE;

/// Spelt as in the indexes, so that they are used.
pub(crate) const OPEN: &str = "needs_review = 1 AND resolved_ms IS NULL";
/// An effect of the item's job is in flight, or was when its process died.
pub(crate) const RUNNING: &str = "EXISTS (SELECT 1 FROM intents WHERE job_key = records.idempotency_key AND job_function = records.function)";

/// A test for the open items whose key, or latest call, is in a list.
fn open_with(column: &str) -> String {
    format!(
        "needs_review <> 0 AND resolved_ms IS NULL AND {column} IS NOT NULL AND {column} IN (?)"
    )
}

/// The value of the column `part_of`.
fn part_of(within: &[(Cow<'static, str>, Option<String>)]) -> serde_json::Result<Option<String>> {
    (!within.is_empty()).then(|| serde_json::to_string(within)).transpose()
}

/// A record that was not made by the runtime may claim to be in doubt and need no review.
pub(crate) const fn needs_review(record: &Record) -> bool {
    record.needs_review() || record.in_doubt()
}
