//! Every decision about a call, and its settings. Nothing here reads a clock or holds a lock.

mod backoff;
mod choice;
mod decision;
mod policy;
mod settings;

pub(crate) use backoff::patience;
pub use choice::Slot;
pub(crate) use choice::{Choice, Kept, Reported};
pub use decision::Decision;
pub(crate) use decision::{
    Facts, Inside, Refusal, Spent, decide, needs_review, objection_to_start,
};
pub use policy::{InvalidPolicy, Jitter, Policy};
pub use settings::Settings;
