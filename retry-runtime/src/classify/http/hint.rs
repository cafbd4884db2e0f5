//! How long the server asked us to wait.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::HeaderMap;

use super::{
    date,
    headers::{seconds, values},
    report::Report,
};
use crate::model::{Class, Verdict};

/// What GitHub asks of a throttled client when it names no time.
const GITHUB_WAIT: Duration = Duration::from_secs(60);
pub(super) const SECONDARY_LIMIT: &str = "secondary rate limit";

/// Gives a transient verdict the most exact hint that the response holds.
pub(super) fn add(verdict: Verdict, headers: &HeaderMap, report: &Report) -> Verdict {
    if verdict.class() != Class::Transient {
        return verdict;
    }
    let wait = retry_after(headers)
        .or(report.wait)
        .or_else(|| rate_limit(headers))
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
            .filter_map(|text| seconds(text).or_else(|| until(text)))
            .max()
    })
}

/// The response's `Date`, so that a wrong clock on either side does not change the wait.
fn server_time(headers: &HeaderMap) -> SystemTime {
    let now = SystemTime::now();
    values(headers, "date").next().and_then(|text| date::parse(text, now)).unwrap_or(now)
}

/// `RateLimit: "policy";r=0;t=40`: the time until every spent policy has room again.
fn rate_limit(headers: &HeaderMap) -> Option<Duration> {
    let field = values(headers, "ratelimit").collect::<Vec<_>>().join(",");
    let policies: sfv::List = sfv::Parser::new(&field).parse().ok()?;
    let wait = |policy: &sfv::ListEntry| {
        let sfv::ListEntry::Item(policy) = policy else { return None };
        let number = |key: &str| u64::try_from(policy.params.get(key)?.as_integer()?).ok();
        number("t").filter(|_| number("r") == Some(0)).map(Duration::from_secs)
    };
    policies.iter().filter_map(wait).max()
}

pub(super) fn allowance_is_spent(headers: &HeaderMap) -> bool {
    values(headers, "x-ratelimit-remaining").any(|left| left == "0")
}

fn github_wait(headers: &HeaderMap, report: &Report) -> Option<Duration> {
    if allowance_is_spent(headers) {
        return Some(until_reset(headers).unwrap_or(GITHUB_WAIT));
    }
    (headers.contains_key("x-github-request-id")
        || report.lowercase_message().contains(SECONDARY_LIMIT))
    .then_some(GITHUB_WAIT)
}

/// GitHub's reset is in epoch seconds. Others use the name for epoch milliseconds or for a delay,
/// and the three cannot be confused.
fn until_reset(headers: &HeaderMap) -> Option<Duration> {
    let reset = values(headers, "x-ratelimit-reset").find_map(seconds)?;
    let now = server_time(headers).duration_since(UNIX_EPOCH).ok()?;
    Some(match reset.as_secs() {
        ..1_000_000_000 => reset,
        1_000_000_000..1_000_000_000_000 => reset.saturating_sub(now),
        _ => (reset / 1000).saturating_sub(now),
    })
}
