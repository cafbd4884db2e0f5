//! A durable review queue for `retry-runtime`, in one SQLite file.
//!
//! ```no_run
//! fn main() -> Result<(), retry_review::Error> {
//!     let _guard = retry_review::install("review.db")?;
//!     // From here on, a call that needs review is committed before it returns.
//!     Ok(())
//! }
//! ```
//!
//! The `retry-review` tool reads that file: `retry-review --db review.db list`, `show`, `resolve`,
//! `prune` and `tally`. It is the default feature `cli`, which a service can turn off.

mod batch;
mod error;
mod guard;
mod log;
mod queue;
mod store;
mod text;
mod time;
mod writer;

/// The `retry-review` tool. Not part of the public interface.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use error::Error;
pub use guard::{Guard, install};
