//! The one driver. The attribute and `Retrier::run` write the same loop around a [`Call`]:
//!
//! ```text
//! loop {
//!     if call.must_pause(live) && let Some(result) = call.pause(live, ..).await { return result }
//!     match call.attempt(async move { body }).await {
//!         Ok(value) => if call.succeeded(live) { return Ok(value) } else { call.hold(value) },
//!         Err(error) => if let Some(error) = call.failed(error, live, ..) { return Err(error) },
//!     }
//! }
//! ```
//!
//! What a success needs is inlined. The rest is cold, and is in [`failure`], [`pause`] and [`ending`].

mod attempt;
mod bookkeeping;
mod bounds;
mod driver;
mod ending;
mod failure;
mod filing;
mod holder;
mod live;
mod past;
mod pause;
mod probe;
mod race;
mod sharing;
mod state;
mod succession;

pub use bounds::{classify, classify_foreign, fresh, fresh_whole, interrupt, key, never, returns};
pub(crate) use driver::Call;
pub(crate) use failure::Failed;
pub(crate) use filing::file_late;
pub use live::Live;
pub use past::{Attempt, OwnedAttempt, Retrying};
pub use probe::Unsendable;
pub use race::{Race, Step};
pub(crate) use state::{CallState, Describe, Stage};
