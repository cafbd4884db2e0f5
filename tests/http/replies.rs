//! Whole answers with tool calls, written in each provider's form, in every framing.

use retry_runtime::llm;
use serde_json::Value;

use crate::words;

/// The events of each stream, one a line, and how many of them it takes to end the answer.
pub const STREAMS: &[(&str, usize)] = &[
    (include_str!("replies/anthropic.jsonl"), 8),
    (include_str!("replies/azure.jsonl"), 4),
    (include_str!("replies/bedrock.jsonl"), 5),
    (include_str!("replies/gemini.jsonl"), 2),
    (include_str!("replies/llama-cpp.jsonl"), 2),
    (include_str!("replies/ollama.jsonl"), 3),
    (include_str!("replies/openai-chat.jsonl"), 3),
    (include_str!("replies/openai-responses.jsonl"), 7),
];

pub fn framings(events: &[&str]) -> Vec<String> {
    let each = |frame: fn(&str) -> String| events.iter().map(|event| frame(event)).collect();
    let framings: [String; 6] = [
        each(|event| format!("{event}\n")),
        each(|event| format!("data: {event}\n\n")),
        each(|event| format!("data:{event}\n")),
        each(|event| {
            format!(": ping\n\nid: 1\nretry: 500\nevent: chunk\ndata: {event}\n: ok\n\n\n")
        }),
        each(|event| format!(": ping\n{event}\n")),
        format!("[{}\n]", events.join("\n,\n")),
    ];
    framings.into_iter().flat_map(|body| [body.replace('\n', "\r\n"), body]).collect()
}

fn tag(body: &str) -> Option<String> {
    llm::classify(body.as_bytes()).map(|verdict| words(&verdict)[1].to_owned())
}

#[test]
fn a_whole_answer_is_usable() {
    for line in include_str!("replies/whole.jsonl").lines() {
        let pretty = format!("\n \n{:#}\n", line.parse::<Value>().unwrap());
        for body in [line, &pretty, &pretty.replace('\n', "\r\n")] {
            assert_eq!(tag(body), None, "{body}");
        }
    }
}

#[test]
fn a_stream_is_usable_from_the_event_that_ends_its_answer() {
    for (stream, needed) in STREAMS {
        let events: Vec<_> = stream.lines().collect();
        for count in 2..=events.len() {
            for body in framings(&events[..count]) {
                assert_eq!(tag(&body).as_deref(), (count < *needed).then_some("cut_off"), "{body}");
            }
        }
        assert_eq!(
            tag(&format!("data: {}\n\n", events[0])).as_deref(),
            Some("cut_off"),
            "{stream}"
        );
        for event in events {
            assert_eq!(llm::classify_event(event.as_bytes()), None, "{event}");
        }
    }
}

#[test]
fn a_failure_after_the_first_event_is_found() {
    let incomplete = r#"{"type":"response.completed","response":{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"}}}"#;
    for (last, expected) in [
        (incomplete, "truncated"),
        (r#"{"type":"response.failed","response":{"status":"completed"}}"#, "generation_error"),
        (r#"{"modelStreamErrorException":{"message":"Broke"}}"#, "model_stream_error"),
        (r#"{"serviceUnavailableException":{"message":"Busy"}}"#, "http_503"),
        (r#"{"messageStop":{"stopReason":"max_tokens"}}"#, "truncated"),
    ] {
        for body in framings(&[r#"{"messageStart":{"role":"assistant"}}"#, last]) {
            assert_eq!(tag(&body).as_deref(), Some(expected), "{body}");
        }
        assert_eq!(llm::classify_event(last.as_bytes()).unwrap().tag(), Some(expected));
    }
}

#[test]
fn geminis_bare_error_in_an_event_stream_keeps_its_hint() {
    let first = include_str!("replies/gemini.jsonl").lines().next().unwrap();
    let error = serde_json::json!({"error": {"code": 429, "details": [{"retryDelay": "23s"}]}});
    let verdict = llm::classify(format!("data: {first}\r\n\r\n{error:#}\n").as_bytes()).unwrap();
    assert!(verdict.is_throttled());
    assert_eq!(verdict.retry_after().unwrap().as_secs(), 23);
}

#[test]
fn what_only_resembles_an_answer_or_its_end_is_not_usable() {
    let page = "<html><script>\n{\"name\": \"Sign in\"}\n\n</script></html>";
    assert_eq!(tag(page).as_deref(), Some("no_answer"));
    assert_eq!(tag("event: ping\ndata: {\"type\": \"ping\"}\n\n").as_deref(), Some("no_answer"));
    for unfinished in [r#"{"response":"Os","done":false}"#, r#"{"message":{},"done":false}"#] {
        assert_eq!(tag(unfinished).as_deref(), Some("cut_off"), "{unfinished}");
    }
    let chat = include_str!("replies/openai-chat.jsonl");
    let cut = &chat[..chat.find("[DONE]").unwrap() + "[DONE]".len()];
    let cut = format!("data: {}", cut.replace('\n', "\n\ndata: "));
    assert_eq!(tag(&cut).as_deref(), Some("cut_off"));
}
