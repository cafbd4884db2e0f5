//! What a model's server says under a 200: how the answer ended, and what it used.

mod content;
#[cfg(any(feature = "reqwest", feature = "reqwest012"))]
pub(crate) mod events;
mod reasons;
mod reply;
mod sse;
pub(crate) mod usage;

use super::http::{error::Problem, object};
use crate::model::{Tokens, Verdict};
use reply::Reply;

/// The failure in the whole body of a 2xx completion, or `None` if it is a usable answer.
///
/// The body may be JSON, SSE or NDJSON. A stream that stops before its last event is a transient
/// failure. Of several choices, one good one is enough, and JSON of an unknown shape is usable.
///
/// ```
/// use retry_runtime::llm;
///
/// let cut = br#"{"choices": [{"message": {"content": "It was"}, "finish_reason": "length"}]}"#;
/// assert_eq!(llm::classify(cut).unwrap().tag(), Some("truncated"));
///
/// let whole = br#"{"choices": [{"message": {"content": "Yes."}, "finish_reason": "stop"}]}"#;
/// assert_eq!(llm::classify(whole), None);
/// ```
#[must_use]
pub fn classify(body: &[u8]) -> Option<Verdict> {
    read(&String::from_utf8_lossy(body)).0.map(|problem| problem.verdict)
}

/// The failure that one event of a stream reports, for callers who read a stream as it comes.
///
/// `data` is an SSE event's data, or one line of NDJSON.
///
/// ```
/// use retry_runtime::{Class, llm};
///
/// assert_eq!(llm::classify_event(br#"{"response": "Hi", "done": false}"#), None);
///
/// let event = br#"{"type": "error", "error": {"type": "overloaded_error"}}"#;
/// assert_eq!(llm::classify_event(event).unwrap().class(), Class::Transient);
/// ```
#[must_use]
pub fn classify_event(data: &[u8]) -> Option<Verdict> {
    let mut reply = Reply::default();
    reply.read_event(&String::from_utf8_lossy(data), false);
    reply.reported().map(|problem| problem.verdict)
}

pub(crate) fn read(body: &str) -> (Option<Problem>, Tokens) {
    let body = object::trimmed(body);
    let mut reply = Reply::default();
    if body.starts_with(['{', '[']) {
        reply.read_documents(body);
    } else {
        let mut sse = sse::Sse::default();
        for line in body.lines().flat_map(|line| line.split('\r')).chain([""]) {
            sse.line(line, &mut |data, is_error| reply.read_event(data, is_error));
        }
    }
    let tokens = reply.tokens;
    (reply.problem(), tokens)
}
