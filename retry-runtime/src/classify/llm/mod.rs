//! Failures that a model's server reports under a 200: refusals, truncation and late errors.
//!
//! This reads the envelopes of OpenAI (chat and Responses), Anthropic, Gemini, Bedrock, Ollama,
//! llama.cpp and the servers that copy them. It never reads the model's own words.

mod content;
mod reasons;
mod reply;
mod sse;

use http::{HeaderMap, StatusCode};

use super::http::{
    error::{HttpError, Problem},
    object,
};
use crate::model::Verdict;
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
    problem(&String::from_utf8_lossy(body)).map(|problem| problem.verdict)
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

impl HttpError {
    /// The text of a model's response, from any client, if it is 2xx and a usable answer.
    ///
    /// # Errors
    ///
    /// If the status is not 2xx, or [`llm::classify`](classify) finds a failure in the body.
    pub fn check_completion(
        status: StatusCode,
        headers: HeaderMap,
        body: impl Into<Vec<u8>>,
    ) -> Result<String, Self> {
        if !status.is_success() {
            return Err(Self::new(status, headers, body));
        }
        let mut text = String::from_utf8(body.into())
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        if let Some(problem) = problem(&text) {
            return Err(Self::of_problem(status, headers, text.into(), problem));
        }
        // JSON parsers refuse a byte-order mark.
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        Ok(text)
    }
}

fn problem(body: &str) -> Option<Problem> {
    let body = object::trimmed(body);
    let mut reply = Reply::default();
    if body.starts_with(['{', '[']) {
        reply.read_documents(body);
    } else {
        sse::each_event(body, |data, is_error| reply.read_event(data, is_error));
    }
    reply.problem()
}
