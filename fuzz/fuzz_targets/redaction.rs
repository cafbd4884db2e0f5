//! A secret in a URL, or of a known shape, never survives, whatever surrounds it.

#![no_main]

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use retry_runtime::__private::redact;

/// Stands for the secret, and is taken out of every other part.
const SECRET: char = 'Z';

#[derive(Arbitrary, Debug)]
struct Message<'a> {
    before: &'a str,
    place: u8,
    /// The rest of the credentials or of the query, on either side of the secret.
    around: (&'a str, &'a str),
    /// Lengthens that part, so that the text is cut inside it.
    padding: u16,
    path: &'a str,
    after: &'a str,
    limit: u16,
}

libfuzzer_sys::fuzz_target!(|message: Message| {
    let prose = |text: &str| text.replace([SECRET, '4'], "");
    let in_url =
        |text: &str| text.replace(|c: char| c == SECRET || c == '4' || c.is_whitespace(), "");
    let (head, tail, path) =
        (in_url(message.around.0), in_url(message.around.1), in_url(message.path));
    let secret = format!("{head}{SECRET}{tail}{}", "x".repeat(usize::from(message.padding) % 5000));
    let plain = format!("{SECRET}{}", "x".repeat(20 + usize::from(message.padding) % 5000));
    let url = match message.place % 8 {
        0 => format!("https://user:{secret}@host/{path}"),
        1 => format!("https://host/{path}?{secret}"),
        2 => format!(" https://host/{}", secret.replace(['"', '@'], "")),
        3 => format!(" password={plain}{path}"),
        4 => format!(" sk-{plain}"),
        5 => format!(" Bearer {plain}"),
        6 => format!(" {SECRET}o@example.com "),
        _ => " 4242 4242 4242 4242 ".into(),
    };
    let text = format!("{}{url}{}", prose(message.before), prose(message.after));

    let limit = usize::from(message.limit).max('…'.len_utf8());
    let clean = redact(&text, limit);
    assert!(!clean.contains([SECRET, '4']), "{clean}");
    assert!(clean.len() <= limit && !clean.contains(char::is_control));
});
