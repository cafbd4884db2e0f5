//! What passes between a call and its upstream.

use std::time::Duration;

use super::standing::Standing;
use crate::time::Clock;

/// More than the rounding of a time, and less than any clock can tell.
pub(super) const ROUNDING: f64 = 1e-8;

/// Identifies an admitted attempt. The default is one admitted while the service was healthy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Ticket {
    pub(super) serial: u32,
    pub(super) sent_ms: u32,
}

/// What an upstream needs to know of a call.
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    pub clock: Clock,
    /// The call's `max_retry_after`.
    pub patience: Duration,
    /// Until `retry_for` or `deadline`.
    pub time_left: Option<Duration>,
    pub standing: Standing,
    /// Inside `testing::no_wait`.
    pub skip_waits: bool,
}

/// When an attempt was admitted, and its place among the others, from 1.
#[derive(Clone, Copy)]
pub(super) struct Sent {
    pub(super) serial: u64,
    pub(super) at: f64,
}
