//! The verdicts of `sqlx::Error`, for PostgreSQL, MySQL and SQLite.

use super::state::{REFUSED, RETRY, sqlstate};
use crate::{
    classify::{chain::recognise_chain, registry::KnownType},
    model::{Classify, Verdict},
};

macro_rules! version {
    ($sqlx:ident) => {
        inventory::submit!(KnownType::of::<$sqlx::Error>());

        /// `not_applied` speaks of the statement that failed and of its transaction, not of one that the
        /// same attempt committed earlier, or that the statement itself committed.
        #[diagnostic::do_not_recommend]
        impl Classify for $sqlx::Error {
            crate::model::has_source!();

            fn classify(&self) -> Verdict {
                match self {
                    Self::Database(error) => by_code(
                        &error.code().unwrap_or_default(),
                        &error.to_string(),
                        error.message(),
                    ),
                    Self::Io(error) => error.classify(),
                    Self::PoolTimedOut => RETRY.with_tag("db_pool_timed_out"),
                    Self::PoolClosed => REFUSED.with_tag("db_pool_closed"),
                    Self::Tls(cause) => recognise_chain(&**cause)
                        .map_or(REFUSED.with_tag("db_tls"), Verdict::not_applied),
                    Self::Configuration(_) => REFUSED.with_tag("db_configuration"),
                    Self::InvalidArgument(_) | Self::Encode(_) | Self::TypeNotFound { .. } => {
                        REFUSED.with_tag("db_argument")
                    }
                    // These come after the statement has run.
                    Self::RowNotFound => Verdict::deterministic().with_tag("db_row_not_found"),
                    Self::ColumnNotFound(_)
                    | Self::ColumnIndexOutOfBounds { .. }
                    | Self::ColumnDecode { .. }
                    | Self::Decode(_) => Verdict::deterministic().with_tag("db_decode"),
                    _ => Verdict::unknown().with_tag("db_other"),
                }
            }
        }
    };
}

#[cfg(feature = "sqlx")]
version!(sqlx);
#[cfg(feature = "sqlx08")]
version!(sqlx08);

/// The drivers' error types exist only when a driver is on, so the form of the code tells them apart.
fn by_code(code: &str, shown: &str, message: &str) -> Verdict {
    let is_sqlstate = code.len() == 5 && code.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if let Some(number) = mysql_number(shown, message) {
        let verdict = mysql(number).or_else(|| is_sqlstate.then(|| sqlstate(code)));
        verdict.unwrap_or(Verdict::unknown()).with_tag(format!("mysql_{number}"))
    } else if is_sqlstate {
        sqlstate(code).with_tag(format!("postgres_{code}"))
    } else if let Ok(extended) = code.parse() {
        sqlite(extended).with_tag(format!("sqlite_{extended}"))
    } else {
        Verdict::unknown().with_tag("db_other")
    }
}

/// The driver writes `1205 (HY000): ` ahead of the server's message, which is not read.
fn mysql_number(shown: &str, message: &str) -> Option<u16> {
    let prefix = shown.strip_suffix(message)?.strip_suffix(": ")?;
    prefix.split(' ').next()?.parse().ok()
}

/// The numbers whose SQLSTATE is too coarse.
fn mysql(number: u16) -> Option<Verdict> {
    match number {
        // Too many connections, in all or for the user; a deadlock.
        1040 | 1203 | 1213 => Some(RETRY),
        // A lock wait undoes only its statement, and the next BEGIN would commit the others.
        1205 | 3572 => Some(Verdict::transient()),
        // The connection was killed or timed out.
        1927 | 4031 => Some(Verdict::transient()),
        // No default value, a wrong value, a CHECK constraint.
        1364 | 1366 | 3819 => Some(REFUSED),
        _ => None,
    }
}

fn sqlite(extended_code: u16) -> Verdict {
    match extended_code & 0xff {
        // BUSY, LOCKED
        5 | 6 => RETRY,
        // ERROR, PERM, READONLY, FULL, CANTOPEN, TOOBIG, CONSTRAINT, MISMATCH, AUTH, RANGE, NOTADB
        1 | 3 | 8 | 13 | 14 | 18 | 19 | 20 | 23 | 25 | 26 => REFUSED,
        // CORRUPT
        11 => Verdict::deterministic(),
        _ => Verdict::unknown(),
    }
}
