//! Makes untrusted text fit for a record or a log: short, on one line, and without secrets.

pub(crate) mod boundary;
mod shapes;
mod urls;

use std::{
    borrow::Cow,
    cell::Cell,
    fmt::{self, Display, Write},
};

use shapes::any_byte;

/// Room for long queries, which are read and then dropped, ahead of the text that is kept.
const READ_LIMIT: usize = 4096;
/// Saves most messages from growing their buffer piece by piece.
const USUAL_LENGTH: usize = 56;
/// More than the part of any secret that comes before it can be told.
const LONGEST_START: usize = 80;
const ELLIPSIS: char = '…';

/// `text` on one line, without secrets, in at most `limit` bytes.
pub fn redact(text: &dyn Display, limit: usize) -> String {
    let mut head = Head { text: String::with_capacity(USUAL_LENGTH), cut: false };
    // An error here means that `head` is full, or that the text has no more to give.
    let _ = write!(head, "{text}");
    if !head.cut {
        return shorten(remembering(head.text), limit);
    }
    // The start of a secret may not have its shape yet.
    let mut clean = without_secrets(&head.text, true);
    let is_suspect = |byte: &u8| byte.is_ascii_alphanumeric() || b" .+-_@".contains(byte);
    clean.truncate(
        clean.len() - clean.bytes().rev().take(LONGEST_START).take_while(is_suspect).count(),
    );
    clean.push(ELLIPSIS);
    shorten(clean, limit)
}

fn without_secrets(text: &str, is_cut: bool) -> String {
    let has_url =
        any_byte(text, |byte| matches!(byte, b'?' | b'@' | b'#')) || is_cut && text.contains(':');
    shapes::hide(if has_url { urls::without_url_secrets(text, is_cut) } else { text.to_owned() })
}

/// In an outage, one message comes again and again. Only its hash is kept, as it may hold a secret.
fn remembering(text: String) -> String {
    thread_local!(static LATEST: Cell<Option<(u128, String)>> = const { Cell::new(None) });
    if !shapes::may_hold_one(&text) {
        return text;
    }
    let hash = siphasher::sip128::SipHasher13::new().hash(text.as_bytes()).as_u128();
    let latest = LATEST.try_with(Cell::take).ok().flatten().filter(|(latest, _)| *latest == hash);
    let clean = latest.map_or_else(|| without_secrets(&text, false), |(_, clean)| clean);
    _ = LATEST.try_with(|latest| latest.set(Some((hash, clean.clone()))));
    clean
}

/// `text` on one line, in at most `limit` bytes.
pub(crate) fn shorten(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(boundary::floor(&text, limit.saturating_sub(ELLIPSIS.len_utf8())));
        text.push(ELLIPSIS);
        text.shrink_to_fit();
    }
    if any_byte(&text, may_be_control) { text.replace(char::is_control, " ") } else { text }
}

/// [`redact`], for a text that is usually a literal with nothing to remove, and then needs no copy.
pub(crate) fn redact_name(name: Cow<'static, str>, limit: usize) -> Cow<'static, str> {
    if name.len() > limit || any_byte(&name, may_be_control) || shapes::may_hold_one(&name) {
        redact(&name, limit).into()
    } else {
        name
    }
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
        self.text.push_str(&part[..boundary::floor(part, room)]);
        self.cut |= part.len() > room;
        if self.cut { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_in_urls_are_removed() {
        for (text, expected) in [
            (
                "for url (https://a.example/v1?key=SECRET): reset",
                "for url (https://a.example): reset",
            ),
            ("postgres://app:SECRET@db:5432/shop", "postgres://db:5432"),
            ("https://SECRET@git.example/x#token=SECRET", "https://git.example"),
            ("redis://:SE/CR@ET@cache", "redis://cache"),
            ("mysql://app:SE?CRET@db/shop", "mysql://"),
            ("https://a.example/x?mail=SECRET@b.example", "https://a.example"),
            ("https://SECRET@a.example/x?mail=c@b.example", "https://"),
            ("GET /v1/x?key=SECRET failed", "GET /v1/x failed"),
            ("/go?key=SECRET&to=https://a.example", "/go"),
            (
                r#"{"url":"https:\/\/u:SECRET@a.example\/x?SECRET"}"#,
                r#"{"url":"https:\/\/a.example"}"#,
            ),
            ("http://a.example/x,http://u:SECRET@b.example", "http://b.example"),
        ] {
            assert_eq!(redact(&text, 200), expected);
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
