//! Failures under a 200, and good answers that resemble them.

use retry_runtime::{Classify, http::HttpError, llm};

use crate::{headers, status, words};

const CHAT: &str = r#"{"choices":[{"index":0,"delta":{"content":"Hi"},"finish_reason":null}]}"#;
const CHAT_END: &str = r#"{"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}"#;

/// Whole streams, as the data of their events. Only the last event ends each.
const STREAMS: &[&[&str]] = &[
    &[r#"{"choices":[],"prompt_filter_results":[]}"#, CHAT, CHAT_END],
    &[
        r#"{"type":"message_start","message":{"stop_reason":null}}"#,
        r#"{"type":"ping"}"#,
        r#"{"type":"content_block_delta","delta":{"text":"event: error"}}"#,
        r#"{"type":"message_delta","delta":{"stop_reason":"end_turn"}}"#,
    ],
    &[
        r#"{"type":"response.created","response":{"object":"response","status":"in_progress","error":null}}"#,
        r#"{"type":"response.output_text.delta","delta":"Hi"}"#,
        r#"{"type":"response.mcp_call.failed"}"#,
        r#"{"type":"response.completed","response":{"status":"completed","incomplete_details":null}}"#,
    ],
    &[
        r#"{"candidates":[{"content":{"parts":[{"text":"H"}]}}]}"#,
        r#"{"candidates":[{"finishReason":"FINISH_REASON_UNSPECIFIED"}]}"#,
        r#"{"candidates":[{"finishReason":"STOP"}]}"#,
    ],
    &[r#"{"message":{"content":"Hi"},"done":false}"#, r#"{"message":{"content":""},"done":true}"#],
    &[r#"{"response":"Hi","done":false}"#, r#"{"done":true}"#],
    &[r#"{"content":"Hi","stop":false}"#, r#"{"content":"","stop":true,"stop_type":"eos"}"#],
];

fn sse(events: &[&str]) -> String {
    events.iter().map(|data| format!("event: chunk\ndata: {data}\n\n")).collect()
}

fn tag(body: &str) -> Option<String> {
    llm::classify(body.as_bytes()).map(|verdict| words(&verdict)[1].to_owned())
}

#[test]
fn a_whole_stream_is_usable_with_any_line_end() {
    for events in STREAMS {
        for body in [sse(events), sse(events).trim_end().into(), events.join("\n")] {
            for line_end in ["\n", "\r\n", "\r"] {
                assert_eq!(tag(&body.replace('\n', line_end)), None, "{body}");
            }
        }
        assert!(events.iter().all(|data| llm::classify_event(data.as_bytes()).is_none()));
    }
}

#[test]
fn a_stream_cut_at_any_byte_is_never_usable() {
    for events in STREAMS {
        let whole = sse(events);
        let whole = whole.trim_end();
        for end in whole.find('{').unwrap() + 1..whole.len() {
            assert_eq!(tag(&whole[..end]).as_deref(), Some("cut_off"), "{}", &whole[..end]);
        }
        let lines = events.join("\n");
        for end in events[0].len() + 2..lines.len() {
            assert_eq!(tag(&lines[..end]).as_deref(), Some("cut_off"), "{}", &lines[..end]);
        }
    }
}

#[test]
fn good_answers_that_resemble_failures() {
    let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
    for body in [
        r#"{"choices":[{"finish_reason":"stop","content_filter_results":{"error":{"code":"content_filter_error"}}}]}"#,
        r#"{"choices":[{"finish_reason":"stop","message":{"content":"{\"error\":{\"code\":500}}","refusal":""}}]}"#,
        r#"{"choices":[{"finish_reason":"tool_calls","message":{"content":null}}],"error":{}}"#,
        r#"{"choices":[{"finish_reason":null,"message":{"content":"Hi"}}],"error":""}"#,
        r#"{"choices":[{"finish_reason":"eos","text":"Hi","stop_reason":"length"}],"error":false}"#,
        r#"{"choices":[{"index":0,"finish_reason":"length"},{"index":1,"finish_reason":"stop"}]}"#,
        r#"{"choices":[{"finish_reason":"stop","message":{"content":"\ud83d"}}]}"#,
        r#"{"type":"message","stop_reason":"pause_turn","content":[{"type":"error","error":"a tool's"}]}"#,
        &format!(r#"{{"type":"message","stop_reason":"tool_use","content":[{{"input":{deep}}}]}}"#),
        r#"{"candidates":[{"content":{"parts":[{"text":"Hi"}]},"finishReason":"STOP"}],"promptFeedback":{"blockReason":"BLOCK_REASON_UNSPECIFIED"}}"#,
        r#"{"object":"response","status":"completed","output":[{"type":"mcp_call","error":"a tool's"}]}"#,
        r#"{"output":{"message":{"content":[{"text":"Hi"}]}},"stopReason":"end_turn"}"#,
        r#"{"object":"list","data":[{"embedding":[0.1]}]}"#,
        r#"[{"generated_text":"Hi"}]"#,
        &sse(&[CHAT, "[DONE]"]),
        &sse(&[CHAT, CHAT_END, r#"{"choices":[],"usage":{}}"#, "[DONE]"]),
        "data: {\"choices\":\ndata: [{\"finish_reason\":\"stop\"}]}\n\n",
    ] {
        assert_eq!(tag(body), None, "{body}");
    }
}

#[test]
fn a_failure_late_in_a_stream_is_found() {
    for (ending, expected) in [
        (r#"data: {"error":{"code":502},"choices":[{"finish_reason":"error"}]}"#, "http_502"),
        (r#"data: {"choices":[{"error":{"code":"429"}}]}"#, "http_429"),
        (r#"data: {"type":"error","code":"server_error","message":"x"}"#, "http_500"),
        (r#"data: {"object":"error","code":400,"message":"x"}"#, "http_400"),
        (r#"data: {"x_groq":{"error":"over capacity"}}"#, "generation_error"),
        (
            r#"data: {"type":"response.failed","response":{"error":{"code":"invalid_prompt"}}}"#,
            "http_400",
        ),
        (r#"data: {"choices":[{"index":0,"delta":{},"finish_reason":"LENGTH"}]}"#, "truncated"),
        (r#"data: {"type":"message_delta","delta":{"stop_reason":"max_tokens"}}"#, "truncated"),
        (r#"data: {"type":"response.refusal.delta","delta":"No"}"#, "refusal"),
        (&sse(&[r#"{"choices":[{"index":0,"delta":{"refusal":"No"}}]}"#, CHAT_END]), "refusal"),
        ("event: error\ndata: {\"type\":\"overloaded_error\"}", "http_529"),
        ("event: error\ndata: try again, 503", "generation_error"),
        (r#"error: {"code":400,"type":"exceed_context_size_error"}"#, "context_length"),
    ] {
        let body = format!("{}{ending}\n\ndata: [DONE]\n\n", sse(&[CHAT]));
        assert_eq!(tag(&body).as_deref(), Some(expected), "{ending}");
    }
}

#[test]
fn a_body_with_no_answer_is_unknown() {
    for body in [
        "",
        " \n",
        "OK",
        "null",
        "{}",
        "[]",
        "{oops}",
        r#"{"choices":[]}"#,
        ": ping\n\n",
        "data: [DONE]",
    ] {
        assert_eq!(tag(body).as_deref(), Some("no_answer"), "{body}");
    }
}

#[test]
fn the_models_words_are_kept_but_never_shown() {
    for body in [
        r#"{"choices":[{"message":{"refusal":"PRIVATE"}}]}"#,
        r#"{"choices":[{"message":{"content":"PRIVATE"},"finish_reason":"length"}]}"#,
        r#"{"choices":[{"message":{"content":"PRIVATE"#,
        r#"{"response":"PRIVATE","error":"the runner gave up"}"#,
        "PRIVATE",
    ] {
        let error = HttpError::check_completion(status(200), headers([]), body).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("PRIVATE"), "{error}");
        assert_eq!(error.body(), body.as_bytes());
    }
}

#[test]
fn an_error_under_a_200_keeps_the_hint_in_the_headers() {
    let (headers, body) = (headers([("retry-after", "3")]), r#"{"error":{"code":429}}"#);
    let verdict = HttpError::check_completion(status(200), headers, body).unwrap_err().classify();
    assert_eq!(verdict.retry_after().unwrap().as_secs(), 3);
}

#[test]
fn a_usable_answer_loses_only_its_byte_order_mark() {
    let body = format!("\u{feff}{CHAT}\n{CHAT_END}\n");
    let text = HttpError::check_completion(status(200), headers([]), body).unwrap();
    assert_eq!(text, format!("{CHAT}\n{CHAT_END}\n"));
}

#[test]
fn a_whole_body_with_a_torn_event_or_a_late_error_is_no_answer() {
    let part = r#"data: {"choices":[{"delta":{"content":"a"}}]}"#;
    let stop = r#"data: {"choices":[{"delta":{},"finish_reason":"stop"}]}"#;
    for (body, tag) in [
        (format!("{part}\n\ndata: {{\"choi\n\n{stop}\n\ndata: [DONE]\n\n"), "cut_off"),
        (format!("{part}\nevent: error\ndata: {{\"type\":\"overloaded_error\"}}\n"), "http_529"),
    ] {
        assert_eq!(retry_runtime::llm::classify(body.as_bytes()).unwrap().tag(), Some(tag));
    }
}
