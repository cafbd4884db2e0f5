//! Where a record goes when the store does not take it.

use std::{
    fmt::Display,
    io::{self, Write},
};

use tracing::Level;

use super::lane::Pending;
use crate::text;

pub(super) const UNSTORED: &str = "a record could not be stored";
pub(super) const UNWRITTEN: &str = "an effect goes ahead without being written down";
pub(super) const LATE: &str = "a record is not stored yet, and its call will wait no longer";

/// Logs the whole record as an error, or writes it to standard error if nothing would log it.
pub(super) fn record(pending: &Pending, message: &str, store: &str, cause: &dyn Display) {
    let Some(record) = pending.event.record() else { return };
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
