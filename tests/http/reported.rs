//! Small inputs modelled on public bug reports. Their expected results are model-labelled.

use retry_runtime::{Verdict, http, llm};
use serde_json::{Value, json};

use crate::{headers, status};

fn fits(verdict: Option<&Verdict>, expected: &Value) -> bool {
    let facts = json!({
        "ok": verdict.is_none(),
        "class": verdict.map(Verdict::class),
        "tag": verdict.and_then(Verdict::tag),
        "throttled": verdict.map(Verdict::is_throttled),
        "may_have_applied": verdict.map(Verdict::may_have_applied),
        "retry_after_ms": verdict.and_then(Verdict::retry_after).map(|wait| wait.as_millis() as u64),
    });
    match expected["any"].as_array() {
        Some(any) => any.iter().any(|expected| fits(verdict, expected)),
        None => expected.as_object().unwrap().iter().all(|(name, value)| facts[name] == *value),
    }
}

#[test]
fn each_case_gets_its_verdict() {
    for line in include_str!("reported.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let body = case["body"].as_str().unwrap_or_default().as_bytes();
        let verdict = match (case["status"].as_u64(), case["event"].as_str()) {
            (Some(code), _) => {
                let pairs = case["headers"].as_object().unwrap().iter();
                let headers =
                    headers(pairs.map(|(name, value)| (&**name, value.as_str().unwrap())));
                Some(http::classify(status(code as u16), &headers, body))
            }
            (_, Some(event)) => llm::classify_event(event.as_bytes()),
            _ => llm::classify(body),
        };
        assert!(fits(verdict.as_ref(), &case["expected"]), "{}: {verdict:?}", case["id"]);
    }
}

#[test]
fn a_declined_card_is_an_everyday_failure() {
    let body = br#"{"error": {"type": "card_error", "code": "card_declined", "decline_code": "duplicate_transaction"}}"#;
    let verdict = http::classify(status(402), &headers([]), body);
    assert!(verdict.is_expected() && !verdict.may_have_applied());
    assert!(!http::classify(status(402), &headers([]), b"").is_expected());
}
