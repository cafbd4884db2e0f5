//! The verdicts of `tokio_postgres::Error`, which is also the error of the `postgres` crate.

use std::error::Error as _;

use tokio_postgres::Error;

use super::state::{REFUSED, RETRY, sqlstate};
use crate::{
    classify::{chain::recognise_chain, registry::KnownType},
    model::{Class, Classify, Verdict},
};

inventory::submit!(KnownType::of::<Error>());

/// `not_applied` speaks of the statement that failed and of its transaction, not of one that the
/// same attempt committed earlier, or that the statement itself committed.
#[diagnostic::do_not_recommend]
impl Classify for Error {
    crate::model::has_source!();

    fn classify(&self) -> Verdict {
        if let Some(state) = self.code() {
            return sqlstate(state.code()).with_tag(format!("postgres_{}", state.code()));
        }
        // The kind is private, so its fixed text is all there is.
        let shown = self.to_string();
        let is = |starts: &[&str]| starts.iter().any(|start| shown.starts_with(start));
        let cause = self.source().and_then(recognise_chain);
        if self.is_closed() {
            Verdict::transient().with_tag("db_connection_closed")
        } else if is(&["error connecting"]) {
            // A socket's file is missing in a restart, and a server allows no writes in a failover.
            let passing = cause.filter(|cause| cause.class() == Class::Transient);
            passing.map_or(RETRY.with_tag("db_connect"), Verdict::not_applied)
        } else if is(&["error performing TLS"]) {
            cause.map_or(REFUSED.with_tag("db_tls"), Verdict::not_applied)
        } else if is(&["error communicating", "timeout"]) {
            cause.unwrap_or(Verdict::transient().with_tag("db_connection_closed"))
        } else if is(&["invalid con", "authentication"]) {
            REFUSED.with_tag("db_configuration")
        } else if is(&["error serializing", "error encoding", "expected "]) {
            REFUSED.with_tag("db_argument")
        // These come after the statement has run.
        } else if is(&["query returned an unexpected number of rows"]) {
            Verdict::deterministic().with_tag("db_row_not_found")
        } else if is(&["error deserializing", "invalid column", "query returned"]) {
            Verdict::deterministic().with_tag("db_decode")
        } else {
            Verdict::unknown().with_tag("db_other")
        }
    }
}
