//! A durable review queue for `retry-runtime`, in a SQLite file or, with the feature `postgres`, in
//! a database that a fleet shares.
//!
//! ```no_run
//! fn main() -> Result<(), retry_review::Error> {
//!     let _guard = retry_review::install("review.db")?;
//!     // From here on, an effect is written down before it begins, and a call that needs review
//!     // is committed before it returns.
//!     Ok(())
//! }
//! ```
//!
//! The `retry-review` tool reads the store: `retry-review --db review.db list`, `show`, `resolve`,
//! `prune` and `tally`. It is the default feature `cli`, which a service can turn off. A program does the
//! same through a [`Queue`].

mod books;
mod db;
mod error;
mod guard;
mod item;
mod names;
mod queue;
mod reconcile;
mod text;
mod time;
mod writer;

/// The `retry-review` tool. Not part of the public interface.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use error::Error;
pub use guard::{Guard, install};
pub use item::Item;
pub use queue::Queue;
pub use reconcile::{Finding, Reconciled};
