//! Classified retries that never repeat an effect.

#![cfg_attr(docsrs, feature(doc_cfg))]

mod classify;
pub use classify::*;
#[cfg(feature = "json")]
pub mod json;

mod attempt;
#[allow(missing_docs, reason = "public only for generated code")]
mod call;
mod cancel;
mod clock;
mod effect;
#[allow(missing_docs, reason = "public only for generated code")]
mod engine;
#[cfg(feature = "http")]
pub mod http;
mod interrupted;
mod key;
mod limit;
#[cfg(feature = "http")]
pub mod llm;
mod nesting;
mod observe;
mod outcome;
mod policy;
mod record;
mod redact;
mod retrier;
pub mod review;
mod scope;
pub mod testing;
mod upstream;
mod verdict;

pub use attempt::{Attempt, Retrying};
pub use effect::Effect;
pub use engine::{Decision, Jitter};
pub use interrupted::Interrupted;
pub use key::{AsKey, IdempotencyKey, InvalidKey, KeyRef};
pub use observe::{RetryError, explain, observe, observe_blocking};
pub use outcome::Outcome;
pub use policy::Policy;
pub use record::{Failure, Record};
pub use retrier::Retrier;
pub use retry_macros::retry;
pub use upstream::{Upstream, UpstreamBuilder};
pub use verdict::{Class, Feedback, Verdict};

/// What generated code calls. Not part of the public interface.
#[doc(hidden)]
pub mod __private {
    pub use core::{
        clone::Clone,
        concat,
        mem::replace,
        module_path,
        option::Option::{self, None, Some},
        result::Result::{Err, Ok},
        time::Duration,
    };

    pub use crate::{
        Attempt, Effect, Jitter, Upstream, Verdict,
        call::*,
        cancel::CancellationToken,
        clock::{Clock, block_on},
        engine::Settings,
        redact::redact,
    };
}
