//! Where HTTP responses meet the attempt that asked for them.

#[cfg(feature = "middleware")]
mod client;
mod completion;
mod limits;
#[cfg(any(feature = "reqwest", feature = "reqwest012"))]
mod reading;
#[cfg(any(feature = "reqwest", feature = "reqwest012"))]
mod response;
#[cfg(any(feature = "reqwest", feature = "reqwest012"))]
mod stream;
#[cfg(any(feature = "reqwest", feature = "reqwest012"))]
mod versions;

#[cfg(feature = "middleware")]
pub use client::{Retry, client};
pub use completion::report_tokens;
pub use limits::report_rate_limits;
#[cfg(any(feature = "reqwest", feature = "reqwest012"))]
pub use {response::ResponseExt, stream::CompletionStream};
