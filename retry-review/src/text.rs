//! Keeps untrusted text from steering a terminal.

use std::{borrow::Cow, fmt::Write};

/// Control characters, and the invisible ones that reorder, break or hide text.
fn is_hazard(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}'
            | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{fff9}'..='\u{fffb}'
            | '\u{e0000}'..='\u{e007f}')
}

fn escape(text: &str, spell: impl Fn(char, &mut String)) -> Cow<'_, str> {
    if !text.contains(is_hazard) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hazard(c) { spell(c, &mut safe) } else { safe.push(c) }
    }
    safe.into()
}

/// `text` on one line, with each hazard spelt out, as in `\u{1b}`.
pub(crate) fn plain(text: &str) -> Cow<'_, str> {
    escape(text, |c, safe| safe.extend(c.escape_default()))
}

/// The same value as the compact JSON `text`, with each hazard as a JSON escape.
pub(crate) fn json(text: &str) -> Cow<'_, str> {
    escape(text, |c, safe| {
        for unit in c.encode_utf16(&mut [0; 2]) {
            let _ = write!(safe, "\\u{unit:04x}");
        }
    })
}
