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
#[cfg(any(feature = "reqwest", feature = "reqwest012"))]
mod transport;
#[cfg(any(feature = "reqwest", feature = "reqwest012"))]
mod versions;

pub use error::HttpError;
pub use judge::classify;
pub(crate) use limits::allowances;
#[cfg(feature = "middleware")]
pub(crate) use status::tag as status_tag;
#[cfg(any(feature = "reqwest", feature = "reqwest012"))]
pub use transport::classify_without_redirects;
