//! The account of a call that had a failure, and those who hear of it.

mod account;
#[allow(missing_docs, reason = "public only for generated code")]
pub mod causes;
mod explain;
mod journal;
mod ledger;
#[cfg(any(feature = "metrics", feature = "metrics024"))]
pub(crate) mod metrics;
mod observe;
mod receipt;
pub mod review;
pub(crate) mod telemetry;

pub(crate) use account::CallId;
pub use account::{Failure, Record};
pub use explain::{RetryError, explain};
pub(crate) use journal::{Journal, millis, tag_of};
pub(crate) use ledger::{Within, new_id};
pub(crate) use observe::{Observers, tell_observers};
pub use observe::{observe, observe_blocking};
pub(crate) use receipt::Unstored;

/// Whether a record would have a reader, who will want to know when its call began.
#[inline(always)]
pub(crate) fn may_be_read() -> bool {
    observe::has_ever_had_reader() && is_read_now()
}

#[cold]
fn is_read_now() -> bool {
    review::has_sink() || observe::is_observed()
}
