//! Where HTTP responses meet the attempt that asked for them.

#[cfg(feature = "middleware")]
mod client;
mod completion;
mod limits;
#[cfg(feature = "reqwest")]
mod reading;
#[cfg(feature = "reqwest")]
mod response;
#[cfg(feature = "reqwest")]
mod stream;

#[cfg(feature = "middleware")]
pub use client::{Retry, client};
pub use completion::report_tokens;
pub use limits::report_rate_limits;
#[cfg(feature = "reqwest")]
pub use {response::ResponseExt, stream::CompletionStream};
