//! Classified retries that never repeat an effect.

#![cfg_attr(docsrs, feature(doc_cfg))]

mod classify;
pub use classify::*;
#[cfg(feature = "json")]
pub mod json;

mod clock;
mod effect;
#[cfg(feature = "http")]
pub mod http;
mod interrupted;
#[cfg(feature = "http")]
pub mod llm;
mod outcome;
mod record;
mod redact;
pub mod review;
mod upstream;
mod verdict;

pub use effect::Effect;
pub use interrupted::Interrupted;
pub use outcome::Outcome;
pub use record::{Failure, Record};
pub use upstream::{Upstream, UpstreamBuilder};
pub use verdict::{Class, Feedback, Verdict};

/// What generated code calls. Not part of the public interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::redact::redact;
}
