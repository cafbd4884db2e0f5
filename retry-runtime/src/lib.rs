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
//! New here? The [tutorial](guide::tutorial) takes ten minutes. The [`guide`] is the rest of the manual.

#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(all(target_family = "wasm", target_os = "unknown", not(feature = "wasm")))]
compile_error!(
    "on this target, retry-runtime needs its feature `wasm`, for JavaScript's clock and timers"
);

// The layers, from the top down. Each imports only from those below it.
#[cfg(feature = "http")]
mod wire;

mod failover;
mod retrier;

#[allow(missing_docs, reason = "public only for generated code")]
mod call;

mod key;

#[allow(missing_docs, reason = "public only for generated code")]
mod context;

mod upstream;

#[allow(missing_docs, reason = "public only for generated code")]
mod rules;

mod record;

mod classify;

mod time;

mod model;

mod random;
mod redact;

// The workspace runs the guide's examples, since they use crates that this one does not.
#[cfg(all(doc, not(doctest)))]
pub mod guide;
pub mod testing;

/// Verdicts for HTTP responses: the status, the server's hints, and the provider's error code.
///
/// With reqwest, call `.checked()` or `.completion()` from `ResponseExt`. With any other client,
/// make an [`HttpError`](http::HttpError) from the parts of the response, or ask
/// [`classify`](http::classify) for the verdict alone.
#[cfg(feature = "http")]
pub mod http {
    pub use ::http::{HeaderMap, StatusCode};

    pub use crate::classify::http::{HttpError, classify};
    pub use crate::wire::report_rate_limits;
    #[cfg(feature = "middleware")]
    pub use crate::wire::{Retry, client};
    #[cfg(any(feature = "reqwest", feature = "reqwest012"))]
    pub use crate::{classify::http::classify_without_redirects, wire::ResponseExt};
}

/// Failures that a model's server reports under a 200: refusals, truncation and late errors.
///
/// This reads the envelopes of OpenAI (chat and Responses), Anthropic, Gemini, Bedrock, Ollama,
/// llama.cpp and the servers that copy them. It never reads the model's own words.
#[cfg(feature = "http")]
pub mod llm {
    pub use crate::classify::llm::{classify, classify_event};
    #[cfg(any(feature = "reqwest", feature = "reqwest012"))]
    pub use crate::wire::CompletionStream;
    pub use crate::wire::report_tokens;
}

pub use call::{Attempt, OwnedAttempt, Retrying};
#[doc(hidden)]
pub use classify::__derive;
#[cfg(feature = "json")]
pub use classify::json;
pub use classify::{Classified, ClassifyExt, Invalid, by_source};
pub use context::{in_this_attempt, in_this_attempt_blocking};
pub use failover::{Failover, failover};
pub use key::{AsKey, IdempotencyKey, InvalidKey, KeyRef};
pub use model::{Class, Classify, Effect, Feedback, Interrupted, Outcome, Tokens, Verdict};
pub use record::{Failure, Record, RetryError, explain, observe, observe_blocking, review};
pub use retrier::Retrier;
pub use retry_macros::Classify;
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
pub use rules::{Decision, InvalidPolicy, Jitter, Policy};
pub use upstream::{Hedge, Upstream, UpstreamBuilder, WaitingFor};

/// What generated code calls. Not part of the public interface.
#[doc(hidden)]
pub mod __private {
    pub use core::{
        clone::Clone,
        concat,
        error::Error,
        mem::replace,
        module_path,
        option::Option::{self, None, Some},
        pin::pin,
        result::Result::{Err, Ok},
        time::Duration,
    };

    pub use crate::{
        __first_cause as first_cause, Attempt, Effect, Hedge, Jitter, Upstream, Verdict,
        call::*,
        context::{Commit, makes_keys},
        random::seed_jitter,
        record::causes,
        redact::redact,
        rules::Settings,
        time::{CancellationToken, Clock, block_on},
        upstream::Cost,
    };
}
