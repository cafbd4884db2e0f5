//! The words that every other layer uses.

mod advice;
#[cfg_attr(not(feature = "http"), allow(dead_code, reason = "only HTTP tells of allowances"))]
mod allowance;
mod classify;
mod effect;
mod interrupted;
mod outcome;
mod tokens;
mod verdict;

pub(crate) use advice::Advice;
pub(crate) use allowance::{Allowance, Allowances};
pub use classify::Classify;
pub(crate) use classify::has_source;
pub use effect::Effect;
pub use interrupted::Interrupted;
pub use outcome::Outcome;
pub use tokens::Tokens;
pub use verdict::{Class, Feedback, Verdict};
