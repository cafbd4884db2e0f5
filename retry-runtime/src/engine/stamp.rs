//! When a call began, in four bytes and only if someone needs to know.

use std::{
    num::NonZero,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use super::Settings;
use crate::{clock::Clock, review, scope};

/// Whether this process has ever had a sink or an observer. Until then, one load rules both out.
static RECORDS_WANTED: AtomicBool = AtomicBool::new(false);

/// A future that moved between runtimes can see time step back, which wraps to more than this.
const STEPPED_BACK: u32 = 49 * 24 * 60 * 60 * 1000;

/// Milliseconds from an arbitrary origin, wrapping after 49 days. It sits in every call's future,
/// where an `Instant` would take four times the room.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp(Option<NonZero<u32>>);

impl Stamp {
    /// Called before a sink or an observer begins to take records.
    pub fn expect_readers() {
        // Reading first keeps the threads of a busy process from writing to one cache line.
        if !RECORDS_WANTED.load(Relaxed) {
            RECORDS_WANTED.store(true, Relaxed);
        }
    }

    #[inline(always)]
    pub fn if_needed(settings: &Settings) -> Self {
        if settings.limits_total_time() {
            Self::now(settings.clock)
        } else if RECORDS_WANTED.load(Relaxed) {
            Self::if_read(settings.clock)
        } else {
            Self(None)
        }
    }

    #[cold]
    fn if_read(clock: Clock) -> Self {
        if review::has_sink() || scope::is_observed() { Self::now(clock) } else { Self(None) }
    }

    fn now(clock: Clock) -> Self {
        // Zero means no stamp, so once in 49 days a stamp is a millisecond early.
        Self(NonZero::new(ticks(clock.now())).or(Some(NonZero::<u32>::MAX)))
    }

    pub fn until(self, now: Instant) -> Option<Duration> {
        let millis = ticks(now).wrapping_sub(self.0?.get());
        Some(Duration::from_millis(if millis > STEPPED_BACK { 0 } else { millis.into() }))
    }
}

fn ticks(now: Instant) -> u32 {
    static ORIGIN: OnceLock<Instant> = OnceLock::new();
    let origin = *ORIGIN.get_or_init(|| now);
    // A paused clock can be on either side of the origin.
    let millis = match now.checked_duration_since(origin) {
        Some(after) => after.as_millis() as u32,
        None => ((origin - now).as_nanos().div_ceil(1_000_000) as u32).wrapping_neg(),
    };
    // Keeps zero far from the origin, which paused clocks stay close to.
    millis.wrapping_add(1 << 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first stamp of a process is made at the origin, and a zero would be rounded down.
    #[test]
    fn a_stamp_near_the_origin_is_exact() {
        let now = Instant::now();
        assert_ne!(ticks(now), 0);
    }
}
