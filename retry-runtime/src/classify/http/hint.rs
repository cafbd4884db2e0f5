//! How long the server asked us to wait.

use std::{
    borrow::Cow,
    time::{Duration, UNIX_EPOCH},
};

use http::HeaderMap;

use super::{
    date,
    headers::{seconds, server_time, values},
    limits,
    report::Report,
};
use crate::model::{Class, Verdict};

/// What GitHub asks of a throttled client when it names no time.
const GITHUB_WAIT: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
pub(super) const SECONDARY_LIMIT: &str = "secondary rate limit";

/// Gives a transient verdict the most exact hint that the response holds.
pub(super) fn add(verdict: Verdict, headers: &HeaderMap, report: &Report) -> Verdict {
    if verdict.class() != Class::Transient {
        return verdict;
    }
    let mut all = Cow::Borrowed(headers);
    for (name, value) in report.headers.iter().filter(|(name, _)| !headers.contains_key(*name)) {
        _ = all.to_mut().try_insert(name, value.clone());
    }
    let headers = &*all;
    let wait = retry_after(headers)
        .or(report.wait)
        .or_else(|| limits::wait_for_policies(headers))
        .or_else(|| verdict.is_throttled().then(|| limits::allowances(headers).wait_for(None))?)
        .or_else(|| verdict.is_throttled().then(|| github_wait(headers, report))?);
    match wait {
        Some(wait) => verdict.with_retry_after(wait),
        None => verdict,
    }
}

/// `Retry-After` or one of its finer forms. If a header is repeated, its longest wait holds.
pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let millis = |name| values(headers, name).filter_map(seconds).max().map(|wait| wait / 1000);
    let until = |text| {
        let now = server_time(headers);
        Some(date::parse(text, now)?.duration_since(now).unwrap_or_default())
    };
    millis("retry-after-ms").or_else(|| millis("x-amz-retry-after")).or_else(|| {
        values(headers, "retry-after")
            .filter_map(|text| {
                seconds(text).map(|number| as_wait(number, headers)).or_else(|| until(text))
            })
            .max()
    })
}

/// Some servers write a time since 1970, in seconds or milliseconds, where a wait belongs. Unlike
/// a limit's reset, a wait may be meant to be huge, so only a time near the present is read as one.
fn as_wait(number: Duration, headers: &HeaderMap) -> Duration {
    let now = server_time(headers).duration_since(UNIX_EPOCH).unwrap_or_default();
    let time =
        [number, number / 1000].into_iter().find(|time| now > DAY && time.abs_diff(now) <= DAY);
    time.map_or(number, |time| time.saturating_sub(now))
}

pub(super) fn allowance_is_spent(headers: &HeaderMap) -> bool {
    values(headers, "x-ratelimit-remaining").any(|left| left == "0")
}

fn github_wait(headers: &HeaderMap, report: &Report) -> Option<Duration> {
    if allowance_is_spent(headers) {
        return Some(limits::until_reset(headers).unwrap_or(GITHUB_WAIT));
    }
    (headers.contains_key("x-github-request-id")
        || report.lowercase_message().contains(SECONDARY_LIMIT))
    .then_some(GITHUB_WAIT)
}
