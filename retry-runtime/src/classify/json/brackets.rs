//! Where a bracketed value starts and ends, even when it is not quite JSON.

use super::reasoning::{closing_tag, is_fence};

/// Whether the bracket that starts `text` opens an attempt at JSON, rather than `{name}` or `[sic]`.
pub(super) fn opens_json(text: &str) -> bool {
    let inside = after_array_openers(text);
    let (inside, is_object) =
        inside.strip_prefix('{').map_or((inside, false), |rest| (rest.trim_start(), true));
    if inside.starts_with(['"', '\'', '“', '‘', '}', ']'])
        || ["\\\"", "//", "/*", "# "].iter().any(|start| inside.starts_with(start))
    {
        return true;
    }
    let rest = inside.trim_start_matches(|c: char| c.is_alphanumeric() || "_$+-.…".contains(c));
    let word = &inside[..inside.len() - rest.len()];
    let is_inches = rest.starts_with('"');
    let rest = rest.trim_start();
    if word.is_empty() {
        rest.is_empty()
    } else if is_object {
        rest.starts_with([':', '='])
    } else {
        let is_value = !word.starts_with(char::is_alphabetic)
            || ["true", "false", "null", "none", "nan"]
                .iter()
                .any(|w| w.eq_ignore_ascii_case(word));
        is_value && !is_inches && (rest.is_empty() || rest.starts_with([',', ']', '{', '"']))
    }
}

pub(super) fn after_array_openers(text: &str) -> &str {
    text.trim_start_matches(|c: char| c == '[' || c.is_whitespace())
}

/// The length of the value that a bracket opens. One that never closes runs to the end of its
/// fence, of the reasoning, or of the reply, so that nothing in it passes for a whole answer.
pub(super) fn length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let (mut at, mut depth, mut previous) = (0, 0_usize, b' ');
    let mut may_be_interval = true;
    while let Some(&byte) = bytes.get(at) {
        let mut step = 1;
        match byte {
            b'<' | b'[' | 0xE2 if closing_tag(&text[at..]).is_some() => return at,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return at + 1,
            b'}' | b']' => depth -= 1,
            b')' if may_be_interval => return at + 1,
            b'"' => step = string_length(&text[at..]),
            b'\'' if b"{[,:".contains(&previous) => step = string_length(&text[at..]),
            // After a colon it is more likely a URL.
            b'/' if bytes[at - 1] != b':' => step = comment_length(&text[at..]).unwrap_or(1),
            b'`' | b'~' if is_fence(&text[at..]) => return at,
            _ => {}
        }
        may_be_interval &= !matches!(byte, b'{' | b'"' | b'\'' | b'(') && depth == 1;
        if !byte.is_ascii_whitespace() {
            previous = byte;
        }
        at += step;
    }
    text.len()
}

fn comment_length(text: &str) -> Option<usize> {
    let end = [("//", "\n"), ("/*", "*/")].iter().find(|(start, _)| text.starts_with(start))?.1;
    Some(text[2..].find(end).map_or(text.len(), |inside| 2 + inside + end.len()))
}

/// The length of the string that starts `text`, with its quotes.
pub(super) fn string_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'\\' => at += 1,
            b'\n' if closing_tag(&text[at..]).is_some() => return at,
            _ if byte == bytes[0] => return at,
            _ => {}
        }
    }
    text.len()
}
