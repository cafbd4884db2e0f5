//! From a verdict to a wait or a record. Nothing here is generic, so the attribute and `Retrier`
//! share all of it.
//!
//! A [`Run`] is the state of a call that did not simply succeed. It asks [`decision`] about each
//! failure, waits in [`pause`], and is filed by [`ending`].

mod backoff;
mod choice;
mod decision;
mod ending;
mod failure;
mod journal;
mod pause;
mod run;
mod settings;
mod stamp;
mod telemetry;

pub use backoff::Jitter;
pub(crate) use choice::Reported;
pub use choice::Slot;
pub use decision::Decision;
pub(crate) use failure::Failed;
pub(crate) use run::{Run, Shared};
pub use settings::Settings;
pub(crate) use stamp::Stamp;
