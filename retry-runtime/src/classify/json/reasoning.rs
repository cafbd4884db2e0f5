//! The marks that models put around their reasoning, in which a draft is no answer.

const TAGS: [&str; 5] = ["think", "thinking", "thought", "reasoning", "scratchpad"];
/// Mistral's marks, and the channels of gpt-oss.
const OPENINGS: [&str; 2] = ["[THINK]", "<|channel|>analysis"];
const CLOSINGS: [&str; 4] =
    ["[/THINK]", "<|channel|>final<|message|>", "<|channel|>final ", "<|channel|>commentary"];

/// What follows, if `text` starts with the start of a reasoning block.
pub(super) fn opening_tag(text: &str) -> Option<&str> {
    tag(text, "<").or_else(|| OPENINGS.iter().find_map(|mark| text.strip_prefix(mark)))
}

/// What follows, if `text` starts with the end of a reasoning block.
pub(super) fn closing_tag(text: &str) -> Option<&str> {
    tag(text, "</").or_else(|| CLOSINGS.iter().find_map(|mark| text.strip_prefix(mark)))
}

/// Whether the text around a tag only speaks of it.
pub(super) fn is_mention(before: &str, after: &str) -> bool {
    before.ends_with('`') && after.starts_with('`') && !is_fence(after)
        || before.ends_with(' ') && after.starts_with(" tag")
}

fn tag<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    let text = text.strip_prefix(start)?;
    TAGS.iter().find_map(|name| strip_word(text, name)?.strip_prefix('>'))
}

pub(super) fn strip_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word).then_some(rest)
}

pub(super) fn is_fence(text: &str) -> bool {
    text.starts_with("```") || text.starts_with("~~~")
}
