//! The words that every other layer uses.

mod classify;
mod effect;
mod interrupted;
mod outcome;
mod verdict;

pub use classify::Classify;
pub use effect::Effect;
pub use interrupted::Interrupted;
pub use outcome::Outcome;
pub use verdict::{Class, Feedback, Verdict};
