//! Any 2xx body can be read, and a model's own words never make its answer a failure.

#![no_main]

use retry_runtime::llm;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let _ = llm::classify(body);
    let _ = llm::classify_event(body);

    let words = format!("a{}", String::from_utf8_lossy(body));
    let event = json!({"choices": [{"delta": {"content": words}, "finish_reason": "stop"}]});
    assert_eq!(llm::classify(format!("data: {event}\n\ndata: [DONE]\n\n").as_bytes()), None);
});
