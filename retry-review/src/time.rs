//! Time as the store keeps it: milliseconds since 1970, UTC.

use std::time::SystemTime;

pub(crate) const DAY_MS: i64 = 24 * 60 * 60 * 1000;
pub(crate) const WEEK_MS: i64 = 7 * DAY_MS;

pub(crate) fn millis(time: SystemTime) -> i64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since.as_millis().try_into().unwrap_or(i64::MAX)
}

pub(crate) fn now() -> i64 {
    millis(SystemTime::now())
}

/// The start of the ISO week that holds `ms`.
pub(crate) const fn week_of(ms: i64) -> i64 {
    const FIRST_MONDAY: i64 = 4 * DAY_MS;
    ms - (ms - FIRST_MONDAY).rem_euclid(WEEK_MS)
}
