//! From an error or a reply to its verdict. Nothing here knows of the retry loop.

#[doc(hidden)]
#[path = "derive.rs"]
pub mod __derive;
mod chain;
mod classified;
#[cfg(any(feature = "reqwest", feature = "reqwest012", feature = "tonic"))]
mod h2;
#[cfg(feature = "http")]
pub mod http;
mod invalid;
mod io;
#[cfg(feature = "json")]
pub mod json;
mod link;
#[cfg(feature = "http")]
pub mod llm;
mod registry;
#[cfg(feature = "rig")]
mod rig;
#[cfg(any(feature = "sqlx", feature = "sqlx08", feature = "tokio-postgres"))]
mod sql;
mod tokio;
#[cfg(feature = "tonic")]
mod tonic;

pub use chain::by_source;
pub use classified::{Classified, ClassifyExt};
pub use invalid::Invalid;
pub(crate) use registry::as_error;
