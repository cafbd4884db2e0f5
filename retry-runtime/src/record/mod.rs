//! The account of a call that had a failure, and those who hear of it.

mod account;
mod explain;
mod journal;
mod observe;
mod receipt;
pub mod review;
pub(crate) mod telemetry;

pub(crate) use account::CallId;
pub use account::{Failure, Record};
pub use explain::{RetryError, explain};
pub(crate) use journal::{Journal, millis, tag_of};
pub(crate) use observe::{Observers, is_observed, tell_observers};
pub use observe::{observe, observe_blocking};
pub(crate) use receipt::Unstored;
