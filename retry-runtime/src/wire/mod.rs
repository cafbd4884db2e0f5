//! Where HTTP responses meet the attempt that asked for them.

mod limits;
#[cfg(feature = "reqwest")]
mod response;

pub use limits::report_rate_limits;
#[cfg(feature = "reqwest")]
pub use response::ResponseExt;
