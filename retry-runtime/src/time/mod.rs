//! Clocks, waits, and what cuts a future short.

mod cancel;
mod clock;
mod limit;
mod skip;

pub use cancel::CancellationToken;
pub use clock::{Clock, block_on};
pub(crate) use clock::{FOREVER, IS_JAVASCRIPT, Instant, Timer, after, unix_time};
pub(crate) use limit::Limit;
pub(crate) use skip::{around_polls, skipping_waits, skips_waits};
