//! The verdicts of HTTP responses. Nothing here knows of models' replies.

mod date;
pub(super) mod error;
mod headers;
mod hint;
pub(super) mod judge;
pub(super) mod object;
pub(super) mod providers;
pub(super) mod report;
mod status;
#[cfg(feature = "reqwest")]
mod transport;

pub use error::HttpError;
pub use judge::classify;
#[cfg(feature = "reqwest")]
pub use transport::classify_without_redirects;
