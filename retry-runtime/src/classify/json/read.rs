//! Reads text that should be the answer and nothing else.

use serde::Deserialize;

use super::{digest::lenient, probe, strict};

pub(super) fn read<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    if is_array_for_object::<T>(json) {
        return None;
    }
    let mut parser = serde_json::Deserializer::from_str(json);
    match strict::deserialize(&mut parser, None).and_then(|value| parser.end().map(|()| value)) {
        Err(error) if error.is_syntax() => {
            let mut parser = lenient(json);
            strict::deserialize(&mut parser, None).ok().filter(|_| parser.end().is_ok())
        }
        result => result.ok(),
    }
}

/// serde fills a struct from an array by position, which would make `[1]` an answer.
pub(super) fn is_array_for_object<'a, T: Deserialize<'a>>(json: &str) -> bool {
    json.starts_with('[') && probe::opener::<T>() == Some('{')
}
