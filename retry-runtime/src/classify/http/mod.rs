//! The verdicts of HTTP responses. Nothing here knows of models' replies.

mod date;
pub(crate) mod error;
mod headers;
mod hint;
pub(super) mod judge;
mod limits;
pub(super) mod object;
pub(super) mod providers;
pub(super) mod report;
mod status;
#[cfg(feature = "reqwest")]
mod transport;

pub use error::HttpError;
pub use judge::classify;
pub(crate) use limits::allowances;
#[cfg(feature = "middleware")]
pub(crate) use status::tag as status_tag;
#[cfg(feature = "reqwest")]
pub use transport::classify_without_redirects;
