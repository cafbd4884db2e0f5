//! Reads the values of headers.

use std::time::{Duration, SystemTime};

use http::HeaderMap;

use super::date;

/// Every value of the header `name` that is text, without the space around it.
pub(super) fn values<'a>(headers: &'a HeaderMap, name: &str) -> impl Iterator<Item = &'a str> {
    headers.get_all(name).into_iter().filter_map(|value| Some(value.to_str().ok()?.trim()))
}

/// A header that says true or false. If it says both, false wins.
pub(super) fn flag(headers: &HeaderMap, name: &str) -> Option<bool> {
    values(headers, name).filter_map(|value| value.to_ascii_lowercase().parse().ok()).min()
}

/// Digits, perhaps with a fraction. A number too large to hold is the longest wait there is.
pub(super) fn seconds(text: &str) -> Option<Duration> {
    let plain = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let number = text.parse().ok().filter(|_| plain)?;
    Some(Duration::try_from_secs_f64(number).unwrap_or(Duration::MAX))
}

/// The response's `Date`, so that a wrong clock on either side does not change the wait.
pub(super) fn server_time(headers: &HeaderMap) -> SystemTime {
    let now = SystemTime::UNIX_EPOCH + crate::time::unix_time();
    values(headers, "date").next().and_then(|text| date::parse(text, now)).unwrap_or(now)
}
