//! Tells the attempt around a completion what it used.

use http::{HeaderMap, StatusCode};

use crate::{
    classify::{
        http::HttpError,
        llm::{self, usage},
    },
    context,
    model::Tokens,
};

/// Adds to the tokens of the attempt around this code. If the attempt fails, its record has them.
///
/// `.completion()`, `.completion_stream()` and [`HttpError::check_completion`] do this themselves. With
/// any other client, call it before you check the answer. Outside a retried call it does nothing.
pub fn report_tokens(input: impl TryInto<u64>, output: impl TryInto<u64>) {
    let count = |count: Option<u64>| count.unwrap_or(0).try_into().unwrap_or(u32::MAX);
    context::note_tokens(Tokens {
        input: count(input.try_into().ok()),
        output: count(output.try_into().ok()),
    });
}

impl HttpError {
    /// The text of a model's response, from any client, if it is 2xx and a usable answer. Its tokens are
    /// [reported](report_tokens).
    ///
    /// # Errors
    ///
    /// If the status is not 2xx, or [`llm::classify`] finds a failure in the body.
    pub fn check_completion(
        status: StatusCode,
        headers: HeaderMap,
        body: impl Into<Vec<u8>>,
    ) -> Result<String, Self> {
        if !status.is_success() {
            return Err(Self::new(status, headers, body));
        }
        let mut text = String::from_utf8(body.into())
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        let (problem, tokens) = llm::read(&text);
        context::note_tokens(if tokens.is_zero() { usage::in_headers(&headers) } else { tokens });
        if let Some(problem) = problem {
            return Err(Self::of_problem(status, headers, text.into(), problem));
        }
        // JSON parsers refuse a byte-order mark.
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        Ok(text)
    }
}
