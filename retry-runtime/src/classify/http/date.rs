//! HTTP dates (RFC 9110, section 5.6.7).

use std::time::{Duration, SystemTime};

const FIFTY_YEARS: Duration = Duration::from_secs(50 * 31_556_952);

/// Reads any of the three forms. `now` settles the century of a two-digit year.
pub(super) fn parse(text: &str, now: SystemTime) -> Option<SystemTime> {
    // The RFC allows a leap second, and `httpdate` does not.
    let leap = Duration::from_secs(text.contains(":60 ").into());
    let text = text.replacen(":60 ", ":59 ", 1);
    let date = in_this_century(&text)
        .filter(|date| *date <= now + FIFTY_YEARS)
        .or_else(|| httpdate::parse_http_date(&text).ok())?;
    Some(date + leap)
}

/// Reads `Tuesday, 03-Nov-76 10:00:00 GMT` as 2076, where `httpdate` stops at 2069.
fn in_this_century(text: &str) -> Option<SystemTime> {
    let (weekday, rest) = text.split_once(", ")?;
    let (day, rest) = rest.split_once('-')?;
    let (month, rest) = rest.split_once('-')?;
    httpdate::parse_http_date(&format!("{weekday:.3}, {day} {month} 20{rest}")).ok()
}
