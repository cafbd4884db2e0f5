//! Short ways to write what the tests compare.

use retry_runtime::{
    Verdict,
    http::{HeaderMap, StatusCode},
};

pub fn headers<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> HeaderMap {
    let parse =
        |(name, value): (&str, &str)| (name.parse().unwrap(), value.as_bytes().try_into().unwrap());
    pairs.into_iter().map(parse).collect::<Vec<(http::HeaderName, _)>>().into_iter().collect()
}

pub fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).unwrap()
}

/// A verdict's class, tag and effect, in the words of `docs/verdicts.md`.
pub fn words(verdict: &Verdict) -> [&str; 3] {
    [
        if verdict.is_throttled() { "throttled" } else { verdict.class().as_str() },
        verdict.tag().expect("every verdict has a tag"),
        if verdict.may_have_applied() { "maybe" } else { "no" },
    ]
}
