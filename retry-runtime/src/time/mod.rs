//! Clocks, waits, and what cuts a future short.

mod cancel;
mod clock;
mod limit;
mod skip;

pub use cancel::CancellationToken;
pub use clock::{Clock, block_on};
pub(crate) use clock::{FOREVER, Timer, after};
pub(crate) use limit::Limit;
pub(crate) use skip::{around_polls, skipping_waits, skips_waits};
