//! Secrets that are known by their shape.

use std::{ops::Range, sync::OnceLock};

use regex_lite::{Captures, Regex};

use super::{boundary, urls::closers};

const HIDDEN: &str = "[redacted]";
/// Of the words that come before a secret.
const LONGEST_NAME: usize = 20;
/// The fewest that a card has.
const CARD_DIGITS: usize = 13;

/// What `pattern` captures as `secret` is hidden, or else all of its match.
struct Shape {
    /// One of these words is in any lowercase text that has it, so most text needs no matching.
    signs: &'static str,
    pattern: &'static str,
    /// Tells a secret from an ordinary word in the same place.
    is_secret: fn(&Captures, &str) -> bool,
    compiled: OnceLock<Regex>,
}

const fn shape(
    signs: &'static str,
    pattern: &'static str,
    is_secret: fn(&Captures, &str) -> bool,
) -> Shape {
    Shape { signs, pattern, is_secret, compiled: OnceLock::new() }
}

/// A webhook's path is its password.
static PATH: Shape = shape(
    r":// :\/\/ hooks. /webhook",
    r#"(?:(?<scheme>\w*):(?://|\\/\\/)[^/\s\\"]*|\bhooks\.[\w.-]+|[\w-]\.com/api/webhooks)(?<secret>\\?/[^\s"]*)"#,
    |found, _| found.name("scheme").is_none_or(|scheme| scheme.as_str() != "file"),
);

static CARD: Shape = shape(
    "",
    r"(?i)(?<order>order\W{0,3}(?:id|no|number)?\W{0,2})?(?:^|[^0-9a-z])(?<secret>[2-6]\d{3}(?:\d{9,15}|(?:[ .-]\d{4}){3}|[ -]\d{6}[ -]\d{4,5}))(?:[^0-9a-z]|$)",
    |found, text| is_card(&found["secret"], found.name("order").is_none() && speaks_of_card(text)),
);

static SHAPES: [Shape; 9] = [
    shape("private", r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|$)", |_, _| {
        true
    }),
    shape(
        "bearer basic authorization",
        r#"(?i)(?:\bbearer|\bbasic|authorization\W{1,4}[a-z][\w-]*)(?:[\s:]+|%20)(?<secret>[\w.~+/=*-]*[\w=*])"#,
        |found, _| {
            is_random(&found["secret"])
                || found[0].to_ascii_lowercase().contains("bearer") && !is_prose(&found["secret"])
        },
    ),
    shape(
        "cookie",
        r#"(?i)cookie["']?:\s*(?<secret>(?:[^\s=]+=[^\s;]*;\s*)*[^\s=]+=\S*)"#,
        |_, _| true,
    ),
    // A name and a value, as a query, a setting, JSON, XML or Rust's `Debug` writes them.
    shape(
        "pass pwd secret token key sig credential auth cookie session",
        concat!(
            r"(?:(?i:(?<password>pass(?:word|wd|phrase)|pwd|(?:\b|_)pass)|secret|token|signature|\bsig|credentials?",
            r"|(?:api|access|account|private|secret|subscription|auth)[-_ ]?key|authorization|cookie|session_?id)",
            r"|\b(?<variable>[A-Z_]*(?:_KEY|SECRET)[A-Z_]*))",
            r#"(?:\\?["']|\))?(?: provided| is)?\s*(?<sign>=>?|%3[dD]|:|>)\s*(?:Some\(|\[|\()?"#,
            r#"(?<secret>\\"[^"]*|"(?:[^"\\]|\\.)*|'[^']*|[^;=\n]*;|[^\s<]+</|\S+)"#,
        ),
        is_assigned_secret,
    ),
    shape(
        "--pass --token --secret --api -u key",
        r"(?i)(?:(?<flag>--(?:password|token|secret|api-key)\s+|\s-u\s+[^\s:]+:)|api key\s+)(?<secret>\S+)",
        |found, _| found.name("flag").is_some() || is_random(&found["secret"]),
    ),
    // Keys with their maker's prefix. Each maker's own are unmistakable, and the rest must look random.
    shape(
        "sk- k_ sec aiza akia asia gh pat xox xapp- hf_ xai- pplx- r8_ ya29. sg. shp npm_ eyj",
        concat!(
            r"\b(?:sk-[\w*.-]{7,}[\w*]|[sr]k_(?:live|test)_[\w*]+|AIza[\w-]{20,}|A[KS]IA[A-Z0-9]{16}|eyJ[\w.-]{15,}[\w-]",
            r"|(?<loose>(?:whsec_|gsk_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|shp(?:at|ss|ca)_|\w*_secret_[A-Za-z0-9]{12})[\w*-]+",
            r"|(?:hf_|xai-|pplx-|r8_|npm_|[sr]k_)[A-Za-z0-9][\w-]{19,}|(?:ya29|SG)\.[\w.-]{15,}[\w-]))",
        ),
        |found, _| found.name("loose").is_none_or(|key| is_random(key.as_str())),
    ),
    // A Telegram bot's token.
    shape(":aa", r"\d{6,}:AA[\w-]{20,}", |_, _| true),
    // A DSN with no scheme, such as `user:password@tcp(host)`. A package's version or digest is no host.
    shape(
        "@",
        r#"(?<secret>[\w.-]+:[^\s/"]\S*)@(?:\d+(?:\.\d+){3}|(?<version>sha256:|v?\d+\.\d)|[\w(\[])"#,
        |found, _| found.name("version").is_none(),
    ),
    shape(
        "@ %40",
        r#"[^\s@<>()\[\]{},;:"'`=/\\]+(?:'[\w.+-]+)?(?:@|%40)(?:[^\x00-,./:-@\[-`{-~]+\.)+(?<ending>[^\x00-@\[-`{-~]{2,})"#,
        |found, _| !is_among(&found["ending"], "png jpg jpeg svg webp gif js css service"),
    ),
];

fn is_assigned_secret(found: &Captures, _: &str) -> bool {
    let secret = &found["secret"];
    let is_quoted = secret.starts_with(['"', '\'', '\\']);
    let is_password = found.name("password").is_some();
    match &found["sign"] {
        _ if secret.starts_with(&HIDDEN[1..]) => false,
        _ if found.name("variable").is_some_and(|name| name.as_str().contains("IDEMPOTENCY")) => {
            false
        }
        ">" => secret.ends_with("</"),
        // A colon also comes before the next cause in a chain, or a parser's token.
        ":" if is_quoted => is_password || secret.len() > 4,
        ":" => !secret.ends_with(':') && (is_random(secret) || is_password && !is_prose(secret)),
        _ => true,
    }
}

/// Whether this begins with a word that errors often have after "Bearer" or "password:".
fn is_prose(text: &str) -> bool {
    let words = "a an and at auth authentication authorization bad cannot connection could credentials deadline empty \
        error expired failed failure field header incorrect invalid is key missing must no not operation or permission \
        prefix realm request required scheme should the timed timeout token tokens too unable unexpected value wrong yes";
    is_among(text.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default(), words)
}

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

fn speaks_of_card(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphabetic()).any(|word| is_among(word, "card cardnumber pan"))
}

/// False for most messages: plain words, short numbers and punctuation. It runs for every failure.
pub(super) fn may_hold_one(text: &str) -> bool {
    // The starts of "bearer", "basic" and "key".
    const SIGNS: [u32; 3] = [word(b"bea"), word(b"bas"), word(b"key")];
    const fn word(letters: &[u8; 3]) -> u32 {
        u32::from_be_bytes([0, letters[0], letters[1], letters[2]])
    }
    let (mut latest, mut word_length, mut digits) = (0_u32, 0, 0);
    text.bytes().any(|byte| {
        latest = (latest << 8 | u32::from(byte | 0x20)) & 0xff_ffff;
        word_length = if byte == b' ' { 0 } else { word_length + 1 };
        digits += usize::from(byte.is_ascii_digit());
        matches!(byte, b'?' | b'@' | b'#' | b':' | b'=' | b'%' | b'_' | b'-' | b'.' | b'>')
            || SIGNS.contains(&latest)
            || word_length >= 20
            || digits >= CARD_DIGITS
    })
}

fn has_many_digits(text: &str) -> bool {
    text.bytes().filter(u8::is_ascii_digit).count() >= CARD_DIGITS
}

pub(super) fn hide(text: String) -> String {
    let lowercase = text.to_ascii_lowercase();
    let may_show = |shape: &&Shape| shape.signs.split(' ').any(|sign| lowercase.contains(sign));
    let card = has_many_digits(&text).then_some(&CARD);
    let shapes = card.into_iter().chain(&SHAPES).filter(may_show);
    let text = if may_show(&&PATH) { replace(&text, PATH.find(&text, closers), "") } else { text };
    // All in the same text, since what one shape hides may be the word that gives another away.
    replace(&text, shapes.flat_map(|shape| shape.find(&text, punctuation)).collect(), HIDDEN)
}

/// The punctuation after a path is the sentence's. After a password, most may be part of it.
fn punctuation(secret: &str) -> &str {
    ["</", ";", ")"].into_iter().find(|end| secret.ends_with(end)).unwrap_or_default()
}

fn replace(text: &str, mut secrets: Vec<Range<usize>>, replacement: &str) -> String {
    let (mut clean, mut kept_to) = (String::new(), None);
    // There are few, and this spares every user the building of a sort.
    while let Some(first) = (0..secrets.len()).min_by_key(|&at| secrets[at].start) {
        let secret = secrets.swap_remove(first);
        if kept_to.is_none_or(|end| secret.start > end) {
            clean.extend([&text[kept_to.unwrap_or(0)..secret.start], replacement]);
        }
        kept_to = kept_to.max(Some(secret.end));
    }
    clean + &text[kept_to.unwrap_or(0)..]
}

impl Shape {
    /// Each secret, without its opening quote and its `tail`.
    fn find(&self, text: &str, tail: fn(&str) -> &str) -> Vec<Range<usize>> {
        let pattern = self
            .compiled
            .get_or_init(|| Regex::new(self.pattern).expect("the patterns are tested"));
        let (mut secrets, mut from) = (Vec::new(), 0);
        while let Some(found) = pattern.captures_at(text, from) {
            let Some(all) = found.get(0) else { break };
            let secret = found.name("secret").unwrap_or(all);
            // Another may begin inside what only looked like a secret, or in the last word of one.
            from = secret.start().max(all.start() + 1);
            if (self.is_secret)(&found, text) {
                let start = secret.start() + usize::from(secret.as_str().starts_with(['"', '\'']));
                secrets.push(start..start.max(secret.end() - tail(secret.as_str()).len()));
                from = from.max(secret.end().saturating_sub(LONGEST_NAME));
            }
            from = boundary::ceil(text, from);
        }
        secrets
    }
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
fn is_card(number: &str, may_be_mistyped: bool) -> bool {
    let digits: Vec<u32> = number.chars().filter_map(|c| c.to_digit(10)).collect();
    let is_issued = matches!(
        (digits[0], digits[1], digits.len()),
        (4, _, 13 | 16 | 19)
            | (5, 1..=5, 16)
            | (2, 2..=7, 16)
            | (3, 4 | 7, 15)
            | (3, 0 | 6 | 8 | 9, 14 | 16)
            | (3, 5, 16)
            | (6, _, 16 | 19)
    );
    let weighted = digits.iter().rev().enumerate().map(|(at, digit)| digit << (at % 2));
    is_issued && (weighted.map(|it| it / 10 + it % 10).sum::<u32>() % 10 == 0 || may_be_mistyped)
}

/// It does not stop at the first match, which lets the compiler test many bytes at once.
pub(super) fn any_byte(text: &str, test: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(false, |found, byte| found | test(byte))
}
