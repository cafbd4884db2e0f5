//! Any header values give a verdict, and plain seconds are never lost among them.

#![no_main]

use std::time::Duration;

use retry_runtime::http::{self, HeaderMap, StatusCode};

const NAMES: [&str; 9] = [
    "retry-after",
    "date",
    "retry-after-ms",
    "x-amz-retry-after",
    "ratelimit",
    "x-ratelimit-remaining",
    "x-ratelimit-reset",
    "x-github-request-id",
    "x-amzn-errortype",
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut headers = HeaderMap::new();
    for (name, line) in NAMES.into_iter().cycle().zip(text.lines()) {
        if let Some(value) = line.parse().ok().filter(|_| !line.is_empty()) {
            headers.append(name, value);
        }
    }
    for status in [StatusCode::FORBIDDEN, StatusCode::TOO_MANY_REQUESTS] {
        let _ = http::classify(status, &headers, b"");
    }

    headers.remove("retry-after-ms");
    headers.remove("x-amz-retry-after");
    headers.append("retry-after", 7.into());
    let verdict = http::classify(StatusCode::SERVICE_UNAVAILABLE, &headers, b"");
    if verdict.class() == retry_runtime::Class::Transient {
        assert!(verdict.retry_after() >= Some(Duration::from_secs(7)));
    }
});
