//! What passes between an attempt and the calls inside it.
//!
//! A call has a [`Log`] once something reports to it. [`stack`] finds the logs of the attempts around
//! the running code, and a call reports to all of them, so no layer has to pass anything on.

mod books;
mod candidacy;
mod commit;
mod effects;
mod give_up;
mod log;
mod report;
mod seat;
mod spawn;
mod stack;

pub(crate) use books::Cause;
pub(crate) use candidacy::{Candidacy, SteppedAside, each_seat, replaceable_seat};
pub use commit::Commit;
pub(crate) use commit::NumberedCommit;
pub(crate) use effects::Trace;
pub(crate) use give_up::{Filed, GiveUp, Remembered};
pub(crate) use log::{Attempted, Log};
#[cfg(any(feature = "reqwest", feature = "reqwest012"))]
pub(crate) use report::innermost;
pub use report::makes_keys;
pub(crate) use report::{
    Running, each_log, gave_up_before, hand_over, note_allowances, note_fresh_key, note_tokens,
    without_seats,
};
pub(crate) use seat::Aside;
pub use spawn::{in_this_attempt, in_this_attempt_blocking};
pub(crate) use stack::{
    LogOwner, apart, blocking, has_logs, in_attempt, is_inside, known_logs, logs,
};
#[cfg(feature = "middleware")]
pub(crate) use {log::Owner, report::call_logs, stack::blocking_effect};
