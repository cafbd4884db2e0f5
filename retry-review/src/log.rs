//! Where a record goes when the store does not take it.

use std::{
    fmt::Display,
    io::{self, Write},
    path::Path,
};

use tracing::Level;

use crate::{queue::Pending, text};

pub(crate) const UNSTORED: &str = "a record could not be stored";
pub(crate) const LATE: &str = "a record is not stored yet, and its call will wait no longer";

/// Logs the whole record as an error, or writes it to standard error if nothing would log it.
pub(crate) fn record(pending: &Pending, message: &str, store: &Path, cause: &dyn Display) {
    let record = &*pending.record;
    let json = serde_json::to_string(record).unwrap_or_else(|_| format!("{record:?}"));
    let record = text::json(&json);
    let cause = cause.to_string();
    let cause = text::plain(&cause);
    let emit = || {
        if tracing::event_enabled!(target: "retry::review", Level::ERROR) {
            tracing::error!(target: "retry::review", ?store, %cause, %record, "{message}");
        } else {
            let line =
                format!("retry-review: {message}: store={store:?} cause={cause} record={record}\n");
            let _ = io::stderr().write_all(line.as_bytes());
        }
    };
    tracing::dispatcher::with_default(&pending.subscriber, emit);
}
