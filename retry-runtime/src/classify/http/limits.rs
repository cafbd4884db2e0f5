//! The rate-limit headers of providers and of the IETF's drafts.

use std::time::{Duration, UNIX_EPOCH};

use http::HeaderMap;

use super::headers::{seconds, server_time, values};
use crate::model::{Allowance, Allowances};

/// The names of a limit, what remains of it, and its reset.
macro_rules! names {
    ($($before:literal, $after:literal;)*) => {
        &[$([concat!($before, "limit", $after), concat!($before, "remaining", $after), concat!($before, "reset", $after)]),*]
    };
}

const REQUESTS: &[[&str; 3]] = names! {
    "x-ratelimit-", "-requests";
    "anthropic-ratelimit-requests-", "";
    "x-ratelimit-", "";
    "ratelimit-", "";
};
const TOKENS: &[[&str; 3]] = names! {
    "x-ratelimit-", "-tokens";
    "x-ratelimit-", "-project-tokens";
    "anthropic-ratelimit-tokens-", "";
    "anthropic-ratelimit-input-tokens-", "";
    "anthropic-ratelimit-output-tokens-", "";
};
/// No real duration is longer, and humantime panics on some that are.
const LONGEST_DURATION: usize = 20;

/// The tightest limit of each kind. One that is malformed or contradicts itself is left out.
pub(crate) fn allowances(headers: &HeaderMap) -> Allowances {
    let named = |names: &'static [[&str; 3]]| names.iter().filter_map(|names| read(headers, names));
    let tightest = |a: &Allowance, b: &Allowance| {
        a.remaining.total_cmp(&b.remaining).then(b.reset.cmp(&a.reset))
    };
    Allowances {
        requests: named(REQUESTS).chain(policies(headers)).min_by(tightest),
        tokens: named(TOKENS).min_by(tightest),
    }
}

fn read(headers: &HeaderMap, [limit, remaining, reset]: &[&str; 3]) -> Option<Allowance> {
    // An early draft lists other policies after the number.
    let number = |name| {
        let first = values(headers, name).filter_map(|text| text.split([',', ';']).next());
        first.filter_map(|text| text.trim().parse::<u64>().ok()).min().map(|number| number as f64)
    };
    let remaining = number(remaining)?;
    let limit = number(limit);
    let text = values(headers, reset).next()?;
    // Those who count to the end of a window write a bare number.
    let duration = || {
        (text.len() <= LONGEST_DURATION)
            .then(|| humantime::parse_duration(&text.to_ascii_lowercase()).ok())?
    };
    let (reset, is_gradual) = match (seconds(text), duration()) {
        (Some(number), _) => (from_now(number, headers)?, false),
        (None, Some(reset)) => (reset, true),
        (None, None) => {
            let time = humantime::parse_rfc3339_weak(&text.to_ascii_uppercase()).ok()?;
            (time.duration_since(server_time(headers)).unwrap_or_default(), true)
        }
    };
    let is_sound = limit.is_none_or(|limit| limit > 0.0 && remaining <= limit);
    is_sound.then_some(Allowance { limit, remaining, reset, is_gradual })
}

/// The `RateLimit` field, as drafts 7 to 12 write it.
fn policies(headers: &HeaderMap) -> Vec<Allowance> {
    if !headers.contains_key("ratelimit") {
        return Vec::new();
    }
    let field = values(headers, "ratelimit").collect::<Vec<_>>().join(",");
    let whole = |item: &sfv::BareItem| u64::try_from(item.as_integer()?).ok();
    let policy = |number: &dyn Fn(&str) -> Option<u64>| {
        let remaining = ["r", "a", "remaining"].into_iter().find_map(number)? as f64;
        let reset = Duration::from_secs(["t", "w", "reset"].into_iter().find_map(number)?);
        let limit =
            number("limit").map(|limit| limit as f64).filter(|limit| *limit >= remaining.max(1.0));
        Some(Allowance { limit, remaining, reset, is_gradual: false })
    };
    let item = |entry: &sfv::ListEntry| match entry {
        sfv::ListEntry::Item(item) => Some(item.clone()),
        sfv::ListEntry::InnerList(_) => None,
    };
    let listed = sfv::Parser::new(&field).parse::<sfv::List>().unwrap_or_default();
    let named = sfv::Parser::new(&field).parse::<sfv::Dictionary>().unwrap_or_default();
    (listed.iter().filter_map(item))
        .filter_map(|item| policy(&|key| whole(item.params.get(key)?)))
        .chain(policy(&|key| whole(&item(named.get(key)?)?.bare_item)))
        .collect()
}

/// The time until every spent policy of the `RateLimit` field has room again.
pub(super) fn wait_for_policies(headers: &HeaderMap) -> Option<Duration> {
    policies(headers)
        .iter()
        .filter(|policy| policy.remaining == 0.0)
        .map(|policy| policy.reset)
        .max()
}

pub(super) fn until_reset(headers: &HeaderMap) -> Option<Duration> {
    from_now(values(headers, "x-ratelimit-reset").find_map(seconds)?, headers)
}

/// GitHub's reset is in epoch seconds. Others use the name for epoch milliseconds or for a delay,
/// and the three cannot be confused.
fn from_now(reset: Duration, headers: &HeaderMap) -> Option<Duration> {
    let now = server_time(headers).duration_since(UNIX_EPOCH).ok()?;
    Some(match reset.as_secs() {
        ..1_000_000_000 => reset,
        1_000_000_000..1_000_000_000_000 => reset.saturating_sub(now),
        _ => (reset / 1000).saturating_sub(now),
    })
}
