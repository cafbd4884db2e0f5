//! When a call began, in a few bytes and only if someone needs to know.

use std::{
    sync::OnceLock,
    time::{Duration, Instant},
};

use super::Settings;
use crate::{clock::Clock, review, scope};

/// Milliseconds from an arbitrary origin, wrapping after 49 days. It sits in every call's future,
/// where an `Instant` would take twice the room.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp(Option<[u8; 4]>);

impl Stamp {
    #[inline]
    pub fn if_needed(settings: &Settings) -> Self {
        if settings.limits_total_time() || review::has_sink() || scope::is_observed() {
            Self::now(settings.clock)
        } else {
            Self(None)
        }
    }

    #[cold]
    fn now(clock: Clock) -> Self {
        Self(Some(ticks(clock.now()).to_ne_bytes()))
    }

    pub fn until(self, now: Instant) -> Option<Duration> {
        let millis = ticks(now).wrapping_sub(u32::from_ne_bytes(self.0?));
        // A future that moved between runtimes can see time step back.
        Some(Duration::from_millis(millis.cast_signed().try_into().unwrap_or(0)))
    }
}

fn ticks(now: Instant) -> u32 {
    static ORIGIN: OnceLock<Instant> = OnceLock::new();
    let origin = *ORIGIN.get_or_init(|| now);
    // A paused clock can be on either side of the origin.
    match now.checked_duration_since(origin) {
        Some(after) => after.as_millis() as u32,
        None => ((origin - now).as_nanos().div_ceil(1_000_000) as u32).wrapping_neg(),
    }
}
