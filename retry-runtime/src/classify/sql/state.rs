//! The verdicts of SQLSTATE codes.

use crate::model::Verdict;

pub(super) const RETRY: Verdict = Verdict::transient().not_applied();
pub(super) const REFUSED: Verdict = Verdict::deterministic().not_applied();

pub(super) fn sqlstate(code: &str) -> Verdict {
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
        _ => match code.get(..2).unwrap_or_default() {
            // Unsupported, bad data, a constraint, the transaction's state, access, syntax, RAISE.
            "0A" | "21" | "22" | "23" | "25" | "28" | "3D" | "3F" | "42" | "44" | "54" | "P0" => {
                REFUSED
            }
            // Among them 40003 and 08007, "outcome unknown", and 57014, a cancel or a timeout.
            _ => Verdict::unknown(),
        },
    }
}
