//! Responses that are not 2xx, and the sample of real services' answers.

use std::time::Duration;

use retry_runtime::{
    Class, Classify, Verdict,
    http::{self, HttpError, ResponseExt},
    llm,
};
use serde::Deserialize;

use crate::{
    headers,
    server::{After, Server, response},
    status, words,
};

const DATE: (&str, &str) = ("date", "Tue, 03 Nov 2026 10:00:00 GMT");

#[derive(Deserialize)]
struct Case {
    id: String,
    status: u16,
    headers: std::collections::BTreeMap<String, String>,
    body: String,
    class: Option<Class>,
    retry_after_ms: Option<u64>,
}

fn classify(code: u16, pairs: &[(&str, &str)], body: &str) -> Verdict {
    http::classify(status(code), &headers(pairs.iter().copied()), body.as_bytes())
}

#[tokio::test]
async fn every_sample_gets_its_verdict_directly_and_over_a_socket() {
    for line in include_str!("cases.jsonl").lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let pairs: Vec<_> = case.headers.iter().map(|(name, value)| (&**name, &**value)).collect();
        let verdict = match case.status {
            200 => llm::classify(case.body.as_bytes()),
            code => Some(classify(code, &pairs, &case.body)),
        };
        assert_eq!(verdict.as_ref().map(Verdict::class), case.class, "{}", case.id);
        let wait = verdict.as_ref().and_then(Verdict::retry_after);
        assert_eq!(wait, case.retry_after_ms.map(Duration::from_millis), "{}", case.id);

        let head = pairs.iter().fold(format!("{} X", case.status), |head, (name, value)| {
            format!("{head}\r\n{name}: {value}")
        });
        let server = Server::sending(response(&head, &case.body), After::Close).await;
        let received = server.get().await.completion().await;
        let received = received.map_err(|error| error.without_redirects().classify());
        assert_eq!(received, verdict.map_or(Ok(case.body), Err), "{}", case.id);
    }
}

#[test]
fn retry_after_at_its_edges() {
    let seconds = |seconds| Some(Duration::from_secs(seconds));
    for (value, wait) in [
        ("0", seconds(0)),
        ("007", seconds(7)),
        ("99999999999999999999999999", Some(Duration::MAX)),
        ("Tue, 03 Nov 2026 10:00:60 GMT", seconds(60)),
        ("Sunday, 03-Nov-75 10:00:00 GMT", seconds(17_897 * 86_400)),
        ("Wednesday, 03-Nov-99 10:00:00 GMT", seconds(0)),
        ("Tue, 31 Nov 2026 10:00:00 GMT", None),
        ("", None),
        (".", None),
        ("+5", None),
        ("1e3", None),
        ("5s", None),
        ("1,5", None),
        ("٣", None),
    ] {
        let verdict = classify(503, &[DATE, ("retry-after", value)], "");
        assert_eq!((verdict.class(), verdict.retry_after()), (Class::Transient, wait), "{value}");
    }
}

#[test]
fn hints_that_are_repeated_malformed_or_in_other_units() {
    let spent = ("x-ratelimit-remaining", "0");
    for (pairs, seconds) in [
        (&[("retry-after", "3"), ("retry-after", "9"), ("retry-after", "5")][..], Some(9)),
        (&[("retry-after-ms", "soon"), ("retry-after", "4")], Some(4)),
        (
            &[("ratelimit", r#""a;t=1";r=0;t=5, "day";r=9;t=900"#), ("ratelimit", "b;r=0;t=8")],
            Some(8),
        ),
        (&[("ratelimit", r#""a";r=3;t=40"#)], None),
        (&[("ratelimit", r#""a";r=0;t=-4"#)], None),
        (&[("ratelimit", r#""a;r=0;t=40"#)], None),
        (&[DATE, spent, ("x-ratelimit-reset", "1793700042000")], Some(42)),
        (&[DATE, spent, ("x-ratelimit-reset", "42")], Some(42)),
        (&[DATE, spent, ("x-ratelimit-reset", "1793600000")], Some(0)),
        (&[DATE, ("x-ratelimit-remaining", "1"), ("x-ratelimit-reset", "1793700042")], None),
    ] {
        let wait = classify(429, pairs, "").retry_after();
        assert_eq!(wait, seconds.map(Duration::from_secs), "{pairs:?}");
    }
}

#[test]
fn without_a_date_header_a_date_counts_from_now() {
    let wait = |date| classify(503, &[("retry-after", date)], "").retry_after().unwrap();
    assert_eq!(wait("Sun, 06 Nov 1994 08:49:37 GMT"), Duration::ZERO);
    assert!(wait("Fri, 31 Dec 9999 23:59:59 GMT") > Duration::from_secs(1 << 37));
}

#[test]
fn look_alikes_keep_the_verdict_of_their_status() {
    let gemini =
        |message| format!(r#"{{"error":{{"status":"RESOURCE_EXHAUSTED","message":"{message}"}}}}"#);
    for (code, body) in [
        (429, gemini("limit: 0.5 a second")),
        (429, gemini("limit: 10")),
        (429, r#"{"message":"rate limit: 0 left"}"#.into()),
        (
            429,
            r#"{"error":{"code":"rate_limit_exceeded","message":"Not: request too large"}}"#.into(),
        ),
        (429, r#"{"error":{"message":"this is not insufficient_quota"}}"#.into()),
        (402, r#"{"error":{"metadata":{"limit_source":"openrouter_in_flight_budget"}}}"#.into()),
        (400, r#"{"message":"Idempotency-Key is missing; secondary rate limit"}"#.into()),
        (400, r#"{"error":{"code":"LimitExceededException"},"retryable":true}"#.into()),
        (400, r#"{"error":"error parsing tool call"}"#.into()),
        (401, r#"{"error":{"code":503,"type":"server_error"}}"#.into()),
        (503, r#"{"error":{"code":[1],"type":{},"message":7,"details":"x"}}"#.into()),
        (503, "[".repeat(100_000)),
    ] {
        assert_eq!(classify(code, &[], &body), classify(code, &[], ""), "{body:.80}");
    }
    let not_found = classify(404, &[("x-ratelimit-remaining", "0"), ("retry-after", "5")], "");
    assert_eq!(not_found, classify(404, &[], ""));
}

#[test]
fn a_code_is_found_however_it_is_wrapped() {
    let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
    for body in [
        "\u{feff} \r\n{\"error\": {\"type\": \"INSUFFICIENT_QUOTA\"}}\r\n",
        r#"[{"error": {"code": 429, "type": "insufficient_quota"}}]"#,
        r#"{"code": "insufficient_quota"} trailing text"#,
        &format!(
            r#"{{"error": {{"message": "\ud83d", "x": {deep}, "type": "insufficient_quota"}}}}"#
        ),
    ] {
        assert_eq!(classify(429, &[], body).tag(), Some("quota"), "{body}");
    }
    let header = ("x-amzn-errortype", "com.amazon#ThrottlingException:http://a.example/#x");
    assert!(classify(400, &[header], "").is_throttled());
    let xml = classify(503, &[], "<?xml?><Error><Code>SlowDown</Code></Error>");
    assert_eq!(words(&xml), ["throttled", "http_503", "maybe"]);
    let nested = classify(409, &[], r#"{"errors":[{"detail":"idempotency-key is in use"}]}"#);
    assert_eq!(words(&nested), ["transient", "key_in_use", "maybe"]);
}

#[test]
fn a_should_retry_header_overrides_the_status_and_no_more() {
    let (yes, no) = (("x-should-retry", " TRUE "), ("x-should-retry", "False"));
    let code = |code| format!(r#"{{"error":{{"code":"{code}"}}}}"#);
    assert!(classify(429, &[yes], "").is_throttled());
    assert_eq!(classify(429, &[yes], &code("insufficient_quota")).class(), Class::Deterministic);
    assert_eq!(classify(400, &[no], &code("tool_use_failed")).class(), Class::Repairable);
    assert_eq!(classify(503, &[yes, no], "").class(), Class::Deterministic);
    assert_eq!(classify(503, &[("x-should-retry", "perhaps")], "").class(), Class::Transient);
    let in_use = classify(409, &[no], &code("idempotency_key_in_use"));
    assert_eq!(words(&in_use), ["deterministic", "http_409", "maybe"]);
}

#[test]
fn a_rejected_generation_is_fed_back_but_not_shown() {
    let body = r#"{"error":{"code":"json_validate_failed","message":"no field a","failed_generation":"PRIVATE"}}"#;
    let error = HttpError::new(status(400), headers([]), body);
    let verdict = error.classify();
    let feedback = verdict.feedback().unwrap();
    assert_eq!(feedback.to_string(), "the output did not match the required format: no field a");
    assert_eq!(feedback.rejected(), Some("PRIVATE"));
    assert!(!format!("{error} {error:?}").contains("PRIVATE"));
}

#[tokio::test]
async fn an_error_shows_the_message_and_no_secret() {
    let body =
        r#"{"error":{"code":"slow_down","message":"Wait.\nSee /v1?key=SECRET"},"echo":"SECRET"}"#;
    let head = "429 X\r\nretry-after: 7\r\nset-cookie: SECRET";
    let server = Server::sending(response(head, body), After::Close).await;
    let error = server.get().await.checked().await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "HTTP 429 Too Many Requests from 127.0.0.1: Wait. See /v1 (slow_down)"
    );
    let debug = format!("{error:?}");
    assert!(debug.contains("slow_down") && !debug.contains("SECRET"), "{debug}");
    assert_eq!((error.status(), error.code()), (status(429), Some("slow_down")));
    assert_eq!(error.retry_after(), Some(Duration::from_secs(7)));
    assert_eq!((error.body(), error.headers().len()), (body.as_bytes(), 3));
}

#[test]
fn a_message_is_taken_from_each_kind_of_body() {
    let long = "é".repeat(10_000);
    for (body, message) in [
        (r#"{"error":"queue is full"}"#, Some("queue is full")),
        (r#"{"title":"Conflict","detail":"Try later"}"#, Some("Conflict: Try later")),
        ("<html><head><title>502 Bad Gateway</title></head>", Some("502 Bad Gateway")),
        ("no healthy upstream\n", Some("no healthy upstream")),
        (r#"{"error":{"failed_generation":"PRIVATE"#, None),
        (&long, Some(&format!("{}…", "é".repeat(248)))),
    ] {
        assert_eq!(HttpError::new(status(502), headers([]), body).message(), message);
    }
}

#[test]
fn a_type_that_names_nothing_is_no_code() {
    for (kind, code) in [("error", None), ("about:blank", None), ("api_error", Some("api_error"))] {
        let body = format!(r#"{{"type":"{kind}"}}"#);
        assert_eq!(HttpError::new(status(500), headers([]), body).code(), code);
    }
}

#[tokio::test]
async fn a_success_passes_with_its_body_unread() {
    let server = Server::sending(response("201 X", r#"{"error":"ours"}"#), After::Close).await;
    let passed = server.get().await.checked().await.unwrap();
    assert_eq!(passed.text().await.unwrap(), r#"{"error":"ours"}"#);
}
