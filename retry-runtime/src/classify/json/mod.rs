//! Reads the JSON in a model's reply, and says what to fix when it cannot.

mod blank;
mod brackets;
mod choose;
mod digest;
mod faults;
mod feedback;
mod fields;
mod patches;
mod probe;
mod read;
mod reasoning;
mod scan;
mod schema;
mod strict;

use serde::Deserialize;

use super::invalid::Invalid;
use read::read;

const LIMIT: usize = 64 << 20;

/// Reads a `T` from a model's reply: bare, in a code fence, or between sentences.
///
/// Reasoning, citations such as `[1]` and stray brackets are passed over. Slips that have one reading
/// are accepted: a trailing comma, a comment, and a raw line end or tab in a string. Time and memory
/// are linear in the reply's length.
///
/// # Errors
///
/// It never guesses. A reply that is cut off, malformed, of the wrong shape or over 64 MiB, or that
/// holds two different answers, is [`Invalid`]. The message names up to ten fields and what was
/// expected of each. The tag is the first one's path, as in `items[].price`, and quotes nothing from
/// the reply.
///
/// ```
/// use retry_runtime::json;
///
/// #[derive(Debug, serde::Deserialize)]
/// struct Review {
///     stars: u8,
/// }
///
/// let review: Review = json::parse("Going by [1], I'd say {\"stars\": 4}. Enjoy!")?;
/// assert_eq!(review.stars, 4);
///
/// let invalid = json::parse::<Review>(r#"{"stars": "four"}"#).unwrap_err();
/// assert_eq!(invalid.to_string(), r#"`stars`: invalid type: string "four", expected u8"#);
/// # Ok::<(), retry_runtime::Invalid>(())
/// ```
pub fn parse<'a, T: Deserialize<'a>>(reply: &'a str) -> Result<T, Invalid> {
    if reply.len() > LIMIT {
        return Err(feedback::too_large(LIMIT));
    }
    let text = reply.trim_start_matches('\u{feff}').trim_ascii();
    // Nearly every reply is the answer and nothing else, and needs no search.
    match read(unfenced(text).unwrap_or(text)) {
        Some(answer) => Ok(answer),
        None => choose::answer(text).map_err(|invalid| invalid.with_rejected(reply)),
    }
}

fn unfenced(text: &str) -> Option<&str> {
    let inside = text.strip_prefix("```")?.strip_suffix("```")?;
    let code = inside.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    code.starts_with(['\r', '\n']).then(|| code.trim_ascii())
}
