//! Any reply can be read. A valid answer is never lost, and no part of a cut-off one is returned.

#![no_main]

use std::collections::HashMap;

use retry_runtime::{Classify, json::parse};
use serde_json::Value;

#[derive(serde::Deserialize)]
#[expect(dead_code, reason = "only its errors are read")]
struct Answer {
    a: Option<Vec<Answer>>,
    b: Option<HashMap<String, Answer>>,
}

libfuzzer_sys::fuzz_target!(|reply: &str| {
    let _ = (parse::<Value>(reply), parse::<Vec<u8>>(reply));
    if let Err(invalid) = parse::<Answer>(reply) {
        let verdict = invalid.classify();
        let tag = verdict.tag().unwrap();
        assert!(tag.starts_with("json_") || tag.chars().all(|c| "ab[].*…".contains(c)), "{tag}");
    }

    let Ok(value) = serde_json::from_str::<Value>(reply) else { return };
    let json = reply.trim();
    assert_eq!(parse::<Value>(&format!("See [1]:\n~~~\n{json}\n~~~\nOK?")).as_ref(), Ok(&value));
    if value.is_object() || value.is_array() {
        for (end, _) in json.char_indices().take(200) {
            assert!(parse::<Value>(&format!("Here: {}", &json[..end])).is_err());
        }
    }
});
