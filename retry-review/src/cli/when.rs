//! Times as people type and read them.

use std::time::Duration;

use jiff::{SignedDuration, Span, Timestamp, civil, tz::TimeZone};

/// The moment that an age, a date, an ISO week or a timestamp names, in milliseconds.
pub(super) fn parse(typed: &str) -> Result<i64, String> {
    let typed = typed.trim();
    if !typed.starts_with('P') && typed.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M")
    {
        return Err("`M` could be minutes or months; write `min` or `mo`".into());
    }
    let age = if typed == "0" { "0s".into() } else { typed.to_lowercase() };
    let now = Timestamp::now().to_zoned_datetime(TimeZone::UTC);
    let monday = format!("{}-1", typed.to_uppercase());
    let moment = if let Ok(age) = age.parse::<Span>() {
        now.checked_sub(age.abs()).map(|then| then.timestamp())
    } else {
        typed.parse::<Timestamp>().or_else(|_| {
            let date = typed.parse().or_else(|_| civil::DateTime::strptime("%G-W%V-%u", monday))?;
            TimeZone::UTC.to_timestamp(date)
        })
    };
    moment.map(Timestamp::as_millisecond).map_err(|_| {
        "expected an age (90min, 36h, 7d, \"2 weeks\"), a date (2027-01-31), a week (2027-W04) \
         or a timestamp"
            .into()
    })
}

fn format(ms: i64, format: &str) -> String {
    Timestamp::from_millisecond(ms).unwrap_or(Timestamp::MAX).strftime(format).to_string()
}

pub(super) fn moment(ms: i64) -> String {
    format(ms, "%F %T")
}

pub(super) fn rfc3339(ms: i64) -> String {
    format(ms, "%FT%T%.3fZ")
}

pub(super) fn week(ms: i64) -> String {
    format(ms, "%G-W%V")
}

/// To the millisecond under a minute, and to the second from there.
pub(super) fn span(time: Duration) -> String {
    let time = if time.as_secs() < 60 { time } else { Duration::from_secs(time.as_secs()) };
    format!("{:#}", SignedDuration::try_from(time).unwrap_or(SignedDuration::MAX))
}
