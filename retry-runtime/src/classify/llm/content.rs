//! Whether a message holds anything: text, a tool call, an image. Reasoning alone is no answer.

use crate::classify::http::object::Object;

/// Keys that hold no answer. One that is not known may, so it counts.
const NO_CONTENT: &[&str] = &[
    "role",
    "type",
    "index",
    "id",
    "status",
    "phase",
    "refusal",
    "annotations",
    "citations",
    "logprobs",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "reasoningContent",
    "thinking",
    "signature",
    "thoughtSignature",
    "stop_reason",
    "stop_sequence",
    "contentBlockIndex",
];
const REASONING_TYPES: &[&str] =
    &["reasoning", "thinking", "redacted_thinking", "thought", "thinking_delta"];
/// Keys under which the same question is asked again.
const HOLDERS: &[&str] = &["message", "delta", "content", "parts"];
const DEPTH: u8 = 4;

/// Whether any of these keys of `envelope` does.
pub(super) fn is_under(envelope: &Object, keys: &[&str]) -> bool {
    keys.iter().any(|key| holds(envelope, key, DEPTH))
}

fn holds(object: &Object, key: &str, depth: u8) -> bool {
    let is_content = |piece: Object| {
        let is_reasoning = piece.get("thought") == Some(true)
            || piece.text("type").is_some_and(|kind| REASONING_TYPES.contains(&&*kind));
        let mut keys = piece.keys().filter(|key| !NO_CONTENT.contains(key));
        !is_reasoning
            && keys.any(|key| match HOLDERS.contains(&key) && depth > 0 {
                true => holds(&piece, key, depth - 1),
                false => !piece.is_blank(key),
            })
    };
    !object.is_blank(key)
        && (object.objects(key).next().is_none() || object.objects(key).any(is_content))
}
