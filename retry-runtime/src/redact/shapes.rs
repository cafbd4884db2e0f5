//! Secrets that are known by their shape.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::urls::closers;

const HIDDEN: &str = "[redacted]";

/// What `pattern` captures as `secret` is hidden, or else all of its match.
struct Shape {
    /// One of these is in any lowercase text that has it, so most text needs no matching.
    signs: &'static [&'static str],
    pattern: &'static str,
    /// Tells a secret from an ordinary word in the same place.
    is_secret: fn(&Captures, &str) -> bool,
}

const PATH: usize = 0;
const CARD: usize = 1;
const SHAPES: [Shape; 9] = [
    // A webhook's path is its password.
    Shape {
        signs: &["://", r":\/\/"],
        pattern: r#":(?://|\\/\\/)[^/\s\\"]*(?<secret>\\?/[^\s"]*)"#,
        is_secret: |_, _| true,
    },
    Shape {
        signs: &[],
        pattern: r"(?:^|[^0-9A-Za-z])(?<secret>[2-6]\d{3}(?:\d{9,15}|(?:[ .-]\d{4}){3}|[ -]\d{6}[ -]\d{4,5}))(?:[^0-9A-Za-z]|$)",
        is_secret: |found, text| is_card(&found["secret"], text),
    },
    Shape {
        signs: &["private key"],
        pattern: r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|$)",
        is_secret: |_, _| true,
    },
    Shape {
        signs: &["bearer", "basic"],
        pattern: r"(?i)\b(?<scheme>bearer|basic)(?:[\s:]+|%20)(?<secret>[\w.~+/=*-]*[\w=*])",
        is_secret: |found, _| {
            let words = [
                "token",
                "tokens",
                "auth",
                "authentication",
                "authorization",
                "scheme",
                "header",
                "prefix",
                "realm",
                "error",
                "credentials",
                "key",
                "is",
                "or",
                "and",
            ];
            let is_bearer = found["scheme"].eq_ignore_ascii_case("bearer");
            let secret = &found["secret"];
            is_random(secret)
                || is_bearer && !words.iter().any(|word| word.eq_ignore_ascii_case(secret))
        },
    },
    Shape {
        signs: &[
            "pass",
            "pwd",
            "secret",
            "token",
            "key",
            "sig",
            "credential",
            "auth",
            "cookie",
            "session",
        ],
        pattern: r#"(?i)(?:(?<word>pass(?:word|wd|phrase)|pwd|\bpass)|secret|token|(?:api|access|account|private|secret|subscription|auth)[-_ ]?key|signature|\bsig|credentials?|authorization|cookie|session_?id)(?:\\?["'])?(?: provided| is)?\s*(?<sign>=>?|:)\s*(?:token\s+)?(?<secret>\\"[^"]*|"(?:[^"\\]|\\.)*|'[^']*|[^;=\n]*;|\S+)(?<prose> [a-z])?"#,
        is_secret: |found, _| {
            let secret = &found["secret"];
            let is_quoted = secret.starts_with(['"', '\'', '\\']);
            let is_password = found.name("word").is_some();
            // A colon also comes before the next cause in a chain.
            !secret.starts_with(HIDDEN)
                && (is_quoted
                    || &found["sign"] != ":"
                    || is_random(secret)
                    || is_password && found.name("prose").is_none())
        },
    },
    Shape {
        signs: &[
            "sk-", "k_", "sec", "aiza", "akia", "asia", "gh", "pat", "xox", "xapp-", "hf_", "xai-",
            "pplx-", "r8_", "ya29.", "sg.", "shp", "npm_", "eyj",
        ],
        pattern: r"\b(?:sk-[\w*.-]{7,}[\w*]|(?:[sr]k_(?:live|test)_|whsec_|gsk_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|shp(?:at|ss|ca)_|\w*_secret_[A-Za-z0-9]{12})[\w*-]+|(?:AIza|hf_|xai-|pplx-|r8_|npm_|[sr]k_)[A-Za-z0-9][\w-]{19,}|A[KS]IA[A-Z0-9]{16}|(?:ya29\.|SG\.|eyJ)[\w.-]{15,}[\w-])",
        is_secret: |found, _| {
            found[0].starts_with("sk-")
                || is_random(&found[0])
                || found[0].starts_with(['A', 'e'])
                || found[0].contains(['*'])
                || found[0].contains("k_live")
                || found[0].contains("k_test")
        },
    },
    // A Telegram bot's token.
    Shape { signs: &[":aa"], pattern: r"\d{6,}:AA[\w-]{20,}", is_secret: |_, _| true },
    // A DSN with no scheme, such as `user:password@tcp(host)`.
    Shape {
        signs: &["@"],
        pattern: r#"(?<secret>[\w.-]+:[^\s/"]\S*)@[\w(\[]"#,
        is_secret: |found, text| {
            !text[found.get(0).map_or(0, |all| all.end() - 1)..].starts_with("sha256:")
        },
    },
    Shape {
        signs: &["@", "%40"],
        pattern: r#"[^\s@<>()\[\]{},;:"'`=/\\]+(?:'[\w.+-]+)?(?:@|%40)(?:[^\x00-,./:-@\[-`{-~]+\.)+[^\x00-@\[-`{-~]{2,}"#,
        is_secret: |_, _| true,
    },
];

static PATTERNS: [LazyLock<Regex>; SHAPES.len()] = {
    const fn pattern<const AT: usize>() -> LazyLock<Regex> {
        LazyLock::new(|| Regex::new(SHAPES[AT].pattern).expect("the patterns are tested"))
    }
    [
        pattern::<0>(),
        pattern::<1>(),
        pattern::<2>(),
        pattern::<3>(),
        pattern::<4>(),
        pattern::<5>(),
        pattern::<6>(),
        pattern::<7>(),
        pattern::<8>(),
    ]
};

/// False for most messages: lowercase words, short numbers and punctuation.
pub(super) fn may_hold_one(text: &str) -> bool {
    any_byte(text, |byte| {
        matches!(byte, b'?' | b'@' | b'#' | b':' | b'=' | b'%' | b'_' | b'-' | b'.' | b'B')
    }) || text.contains("bearer")
        || text.contains("basic")
        || text.split(' ').any(|word| word.len() >= 20)
        || has_many_digits(text)
}

fn has_many_digits(text: &str) -> bool {
    text.bytes().filter(u8::is_ascii_digit).count() >= 13
}

pub(super) fn hide(mut text: String) -> String {
    let lowercase = text.to_ascii_lowercase();
    for (at, (shape, pattern)) in SHAPES.iter().zip(&PATTERNS).enumerate() {
        if shape.signs.iter().any(|sign| lowercase.contains(sign))
            || at == CARD && has_many_digits(&text)
        {
            text = hide_all(&text, shape, pattern, if at == PATH { "" } else { HIDDEN });
        }
    }
    text
}

fn hide_all(text: &str, shape: &Shape, pattern: &Regex, replacement: &str) -> String {
    let (mut clean, mut kept_to, mut from) = (String::new(), 0, 0);
    while let Some(found) = pattern.captures_at(text, from) {
        let Some(secret) = found.name("secret").or(found.get(0)) else { break };
        if (shape.is_secret)(&found, text) {
            let quote =
                secret.as_str().len() - secret.as_str().trim_start_matches(['"', '\'']).len();
            // The punctuation after a path is the sentence's. After a password, it may be part of it.
            let end = if replacement.is_empty() { closers(secret.as_str()) } else { "" };
            let semicolon = if secret.as_str().ends_with(';') && end.is_empty() { ";" } else { "" };
            clean.extend([
                &text[kept_to..secret.start() + quote.min(1)],
                replacement,
                end,
                semicolon,
            ]);
            (kept_to, from) = (secret.end(), secret.end());
        } else {
            // A secret may begin inside what only looked like one.
            from = text.ceil_char_boundary(secret.start() + 1);
        }
    }
    clean + &text[kept_to..]
}

/// Unlike a word, a number or a name in code.
fn is_random(text: &str) -> bool {
    let text = text.trim_end_matches([',', '.', ':', ';', ')']);
    let has =
        |test: fn(&u8) -> bool| text.as_bytes().iter().skip(1).filter(|byte| test(byte)).count();
    let (digits, capitals, small) =
        (has(u8::is_ascii_digit), has(u8::is_ascii_uppercase), has(u8::is_ascii_lowercase));
    !text.contains(' ')
        && (text.len() >= 6 && digits > 0 && capitals + small > 0
            || capitals > 2 && small > 2
            || text.len() >= 32)
}

/// An order number seldom has the prefix, the length and the check digit of a card. A mistyped card
/// lacks only the last, and the message will speak of a card.
fn is_card(number: &str, text: &str) -> bool {
    let digits: Vec<u32> = number.chars().filter_map(|c| c.to_digit(10)).collect();
    let is_issued = matches!(
        (digits[0], digits[1], digits.len()),
        (4, _, 13 | 16 | 19)
            | (5, _, 16)
            | (2, 2..=7, 16)
            | (3, 4 | 7, 15)
            | (3, 0 | 6 | 8 | 9, 14 | 16)
            | (3, 5, 16)
            | (6, _, 16 | 19)
    );
    let weighted = digits.iter().rev().enumerate().map(|(at, digit)| digit << (at % 2));
    is_issued
        && (weighted.map(|it| it / 10 + it % 10).sum::<u32>() % 10 == 0
            || text.to_lowercase().contains("card"))
}

/// It does not stop at the first match, which lets the compiler test many bytes at once.
pub(super) fn any_byte(text: &str, test: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(false, |found, byte| found | test(byte))
}
