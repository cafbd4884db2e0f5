//! Retries that know why a call failed and what it may have left behind.
//!
//! Each failure has a [`Class`], which says whether a retry can differ from the attempt that failed.
//! Each function declares an [`Effect`], which says whether a retry is safe.
//!
//! ```
//! use retry_runtime::{Classify, IdempotencyKey, retry};
//!
//! #[derive(Debug, thiserror::Error, Classify)]
//! enum Error {
//!     #[error(transparent)]
//!     Network(#[from] std::io::Error), // the wrapped error decides
//!     #[error("the card was declined")]
//!     #[classify(deterministic, not_applied, expected)]
//!     Declined,
//! }
//!
//! #[retry(transient = 2, effect = "effectful")] // without the key this does not compile
//! async fn charge(cents: u64, idempotency_key: &IdempotencyKey) -> Result<(), Error> {
//!     post("/charges", cents, idempotency_key.as_str()).await
//! }
//! # async fn post(_: &str, _: u64, _: &str) -> Result<(), Error> { Ok(()) }
//! ```
//!
//! The [`guide`] is the manual. Start with its [options](guide::options).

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
// The workspace runs the guide's examples, since they use crates that this one does not.
#[cfg(all(doc, not(doctest)))]
pub mod guide;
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
/// Retries a function by the class of each failure. The [guide](guide::options) has the options.
///
/// ```
/// use retry_runtime::retry;
/// use std::{io, net::TcpStream};
///
/// #[retry(transient = 4, base_delay = "100ms", effect = "pure")]
/// fn connect(address: &str) -> io::Result<TcpStream> {
///     TcpStream::connect(address)
/// }
/// ```
///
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
