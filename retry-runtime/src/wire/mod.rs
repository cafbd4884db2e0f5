//! Where HTTP responses meet the attempt that asked for them.

#[cfg(feature = "middleware")]
mod client;
mod limits;
#[cfg(feature = "reqwest")]
mod response;

#[cfg(feature = "middleware")]
pub use client::{Retry, client};
pub use limits::report_rate_limits;
#[cfg(feature = "reqwest")]
pub use response::ResponseExt;
