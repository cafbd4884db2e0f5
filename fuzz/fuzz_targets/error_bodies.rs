//! Any body gives a verdict with a short tag, and a message fit for one line of a log.

#![no_main]

use retry_runtime::{
    Classify,
    http::{HeaderMap, HttpError, StatusCode},
};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for status in [400, 409, 429, 500] {
        let error = HttpError::new(StatusCode::from_u16(status).unwrap(), HeaderMap::new(), body);
        assert!(error.classify().tag().is_some_and(|tag| tag.len() <= 100));
        assert!(!error.to_string().contains(char::is_control));
    }
});
