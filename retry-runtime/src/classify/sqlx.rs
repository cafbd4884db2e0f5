//! The verdicts of `sqlx::Error`, for PostgreSQL, MySQL and SQLite.

use sqlx::{Error, error::DatabaseError};

use super::{chain::recognise_chain, registry::KnownType};
use crate::model::{Classify, Verdict};

inventory::submit!(KnownType::of::<Error>());

/// `not_applied` speaks of the statement that failed and of its transaction, not of one that the
/// same attempt committed earlier, or that the statement itself committed.
#[diagnostic::do_not_recommend]
impl Classify for Error {
    crate::model::has_source!();

    fn classify(&self) -> Verdict {
        match self {
            Self::Database(error) => by_code(&**error),
            Self::Io(error) => error.classify(),
            Self::PoolTimedOut => RETRY.with_tag("db_pool_timed_out"),
            Self::PoolClosed => REFUSED.with_tag("db_pool_closed"),
            Self::Tls(cause) => {
                recognise_chain(&**cause).map_or(REFUSED.with_tag("db_tls"), Verdict::not_applied)
            }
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

const RETRY: Verdict = Verdict::transient().not_applied();
const REFUSED: Verdict = Verdict::deterministic().not_applied();

/// The drivers' error types exist only when a driver is on, so the form of the code tells them apart.
fn by_code(error: &dyn DatabaseError) -> Verdict {
    let code = error.code().unwrap_or_default();
    let is_sqlstate = code.len() == 5 && code.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if let Some(number) = mysql_number(error) {
        let verdict = mysql(number).or_else(|| is_sqlstate.then(|| sqlstate(&code)));
        verdict.unwrap_or(Verdict::unknown()).with_tag(format!("mysql_{number}"))
    } else if is_sqlstate {
        sqlstate(&code).with_tag(format!("postgres_{code}"))
    } else if let Ok(extended) = code.parse() {
        sqlite(extended).with_tag(format!("sqlite_{extended}"))
    } else {
        Verdict::unknown().with_tag("db_other")
    }
}

/// The driver writes `1205 (HY000): ` ahead of the server's message, which is not read.
fn mysql_number(error: &dyn DatabaseError) -> Option<u16> {
    let shown = error.to_string();
    let prefix = shown.strip_suffix(error.message())?.strip_suffix(": ")?;
    prefix.split(' ').next()?.parse().ok()
}

fn sqlstate(code: &str) -> Verdict {
    match code {
        // Serialization failure, deadlock, lock not available; no connection to be had.
        "40001" | "40P01" | "55P03" | "53300" | "57P03" | "08001" => RETRY,
        // The connection ended, perhaps during COMMIT.
        "57P01" | "57P02" | "57P05" | "25P03" | "08000" | "08003" | "08006" | "08S01" => {
            Verdict::transient()
        }
        // A protocol violation is also PgBouncer's code for a lost server or a full pool.
        "08P01" => Verdict::transient(),
        "40002" | "08004" | "53100" => REFUSED,
        _ => match &code[..2] {
            // Unsupported, bad data, a constraint, the transaction's state, access, syntax, RAISE.
            "0A" | "21" | "22" | "23" | "25" | "28" | "3D" | "3F" | "42" | "44" | "54" | "P0" => {
                REFUSED
            }
            // Among them 40003 and 08007, "outcome unknown", and 57014, a cancel or a timeout.
            _ => Verdict::unknown(),
        },
    }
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
