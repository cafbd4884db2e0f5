//! Makes untrusted text fit for a record or a log: short, on one line, and without a URL's secrets.

use std::{
    borrow::Cow,
    fmt::{self, Display, Write},
};

/// Room for long queries, which are read and then dropped, ahead of the text that is kept.
const READ_LIMIT: usize = 4096;
/// Saves most messages from growing their buffer piece by piece.
const USUAL_LENGTH: usize = 56;
const ELLIPSIS: char = '…';

/// `text` on one line, without URL queries and credentials, in at most `limit` bytes.
pub fn redact(text: &dyn Display, limit: usize) -> String {
    let mut head = Head { text: String::with_capacity(USUAL_LENGTH), cut: false };
    // An error here means that `head` is full, or that the text has no more to give.
    let _ = write!(head, "{text}");
    let has_secrets = any_byte(&head.text, may_mark_secret) || head.cut && head.text.contains(':');
    let mut clean = if has_secrets { without_url_secrets(&head) } else { head.text };
    if head.cut {
        clean.push(ELLIPSIS);
    }
    shorten(clean, limit)
}

/// `text` on one line, in at most `limit` bytes.
pub(crate) fn shorten(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit.saturating_sub(ELLIPSIS.len_utf8())));
        text.push(ELLIPSIS);
        text.shrink_to_fit();
    }
    if any_byte(&text, may_be_control) { text.replace(char::is_control, " ") } else { text }
}

/// [`redact`], for a text that is usually a literal with nothing to remove, and then needs no copy.
pub(crate) fn redact_name(name: Cow<'static, str>, limit: usize) -> Cow<'static, str> {
    let is_suspect = |byte| may_mark_secret(byte) | may_be_control(byte);
    if name.len() > limit || any_byte(&name, is_suspect) {
        redact(&name, limit).into()
    } else {
        name
    }
}

/// It does not stop at the first match, which lets the compiler test many bytes at once.
fn any_byte(text: &str, test: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(false, |found, byte| found | test(byte))
}

const fn may_mark_secret(byte: u8) -> bool {
    matches!(byte, b'?' | b'@' | b'#')
}

/// 0xc2 begins the control characters beyond ASCII.
const fn may_be_control(byte: u8) -> bool {
    matches!(byte, ..0x20 | 0x7f | 0xc2)
}

/// The start of a text. Refusing the rest stops a megabyte message from being formatted at all.
struct Head {
    text: String,
    cut: bool,
}

impl Write for Head {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        let room = if self.cut { 0 } else { READ_LIMIT - self.text.len() };
        self.text.push_str(&part[..part.floor_char_boundary(room)]);
        self.cut |= part.len() > room;
        if self.cut { Err(fmt::Error) } else { Ok(()) }
    }
}

fn without_url_secrets(head: &Head) -> String {
    let mut clean = String::with_capacity(head.text.len());
    let mut words = head.text.split_inclusive(char::is_whitespace).peekable();
    while let Some(word) = words.next() {
        let bare = word.trim_end();
        let unfinished = head.cut && words.peek().is_none() && bare.len() == word.len();
        push_word(&mut clean, bare, unfinished);
        clean.push_str(&word[bare.len()..]);
    }
    clean
}

/// A secret can hold any character but a space, so all from its start to the word's end is suspect.
fn push_word(clean: &mut String, word: &str, unfinished: bool) {
    let mut rest = word;
    let scheme_end =
        ["://", r":\/\/"].iter().filter_map(|mark| Some(word.find(mark)? + mark.len())).min();
    let query = query_start(word, scheme_end);
    if let Some(scheme_end) = scheme_end.filter(|end| query.is_none_or(|query| *end <= query)) {
        clean.push_str(&word[..scheme_end]);
        rest = &word[scheme_end..];
        // The last `@` may lie beyond the cut.
        let last_at = if unfinished { Some(rest.len()) } else { rest.rfind('@') };
        match (last_at, query) {
            // Either a password holds a `?` or a query holds an `@`, so neither side is safe to show.
            (Some(at), Some(query)) if scheme_end + at > query => {
                let before = &word[scheme_end..query];
                let shown = if before.contains([':', '@']) { "" } else { before };
                return clean.extend([shown, closers(word)]);
            }
            _ if unfinished => return,
            (Some(at), _) if has_credentials(&rest[..at]) => rest = &rest[at + 1..],
            _ => {}
        }
    }
    match query {
        Some(query) => {
            clean.extend([&word[word.len() - rest.len()..query], closers(&word[query..])])
        }
        None => clean.push_str(rest),
    }
}

/// Tells `user:pass` and `token` from a path such as `example.com/` before `@scope`.
fn has_credentials(before_at: &str) -> bool {
    before_at.contains([':', '@']) || !before_at.contains('/')
}

/// Where a URL's query or fragment starts. Without a scheme, only `?name=` counts as a query.
fn query_start(word: &str, scheme_end: Option<usize>) -> Option<usize> {
    let last_equals = word.rfind('=');
    word.match_indices(['?', '#']).find_map(|(at, mark)| {
        let in_url = scheme_end.is_some_and(|end| end <= at);
        (in_url || mark == "?" && last_equals.is_some_and(|equals| equals > at)).then_some(at)
    })
}

/// The punctuation that ends `word`, which belongs to the sentence around the URL.
fn closers(word: &str) -> &str {
    &word[word.trim_end_matches([')', ']', '}', '>', '"', '\'', '`', ',', '.', ':', ';']).len()..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_in_urls_are_removed() {
        for (text, expected) in [
            (
                "for url (https://a.example/v1?key=SECRET): reset",
                "for url (https://a.example/v1): reset",
            ),
            ("postgres://app:SECRET@db:5432/shop", "postgres://db:5432/shop"),
            ("https://SECRET@git.example/x#token=SECRET", "https://git.example/x"),
            ("redis://:SE/CR@ET@cache", "redis://cache"),
            ("mysql://app:SE?CRET@db/shop", "mysql://"),
            ("https://a.example/x?mail=SECRET@b.example", "https://a.example/x"),
            ("https://SECRET@a.example/x?mail=c@b.example", "https://"),
            ("GET /v1/x?key=SECRET failed", "GET /v1/x failed"),
            ("/go?key=SECRET&to=https://a.example", "/go"),
            (
                r#"{"url":"https:\/\/u:SECRET@a.example\/x?SECRET"}"#,
                r#"{"url":"https:\/\/a.example\/x"}"#,
            ),
            ("http://a.example/x,http://u:SECRET@b.example", "http://b.example"),
        ] {
            assert_eq!(redact(&text, 200), expected);
        }
    }

    #[test]
    fn ordinary_text_is_untouched() {
        for text in
            ["is it up? mail ops@example.com #3", "https://a.example/@scope/pkg", "größe ≠ 3"]
        {
            assert_eq!(redact(&text, 200), text);
        }
    }

    #[test]
    fn a_password_cut_before_its_at_sign_is_removed() {
        for start in ["", "p@", "SECRET?"] {
            let text = format!("https://app:{start}{}@host", "SECRET".repeat(READ_LIMIT));
            assert_eq!(redact(&text, 200), "https://…");
        }
    }

    #[test]
    fn text_is_cut_between_characters_and_kept_on_one_line() {
        assert_eq!(redact(&"é".repeat(1 << 20), 10), "ééé…");
        assert_eq!(redact(&"0123456789", 10), "0123456789");
        assert_eq!(redact(&"a\r\nb\u{1b}[2J", 20), "a  b [2J");
        assert_eq!([redact(&"a\u{7f}", 20), redact(&"£\u{9b}", 20)], ["a ", "£ "]);
    }
}
