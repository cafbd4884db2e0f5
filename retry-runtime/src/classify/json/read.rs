//! Reads text that should be the answer and nothing else.

use serde::Deserialize;

use super::probe;

pub(super) fn read<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    if is_array_for_object::<T>(json) { None } else { serde_json::from_str(json).ok() }
}

/// serde fills a struct from an array by position, which would make `[1]` an answer.
pub(super) fn is_array_for_object<'a, T: Deserialize<'a>>(json: &str) -> bool {
    json.starts_with('[') && probe::opener::<T>() == Some('{')
}
