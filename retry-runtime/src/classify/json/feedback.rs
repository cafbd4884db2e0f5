//! What a model is told about its reply, and the tag that a record keeps in place of that.

use serde::{Deserialize, de::IgnoredAny};
use serde_path_to_error::Segment;

use super::{probe, read::is_array_for_object, scan::Piece};
use crate::{classify::invalid::Invalid, redact::shorten};

const MAX_TAG_BYTES: usize = 100;
/// Of a path or a message, which can quote a value of any size, this much is kept at each end.
const KEPT_BYTES: usize = 300;

pub(super) fn cut_off() -> Invalid {
    Invalid::new("the reply was cut off before the end of its JSON; send all of it, more briefly")
        .with_tag("json_cut_off")
}

pub(super) fn two_answers() -> Invalid {
    Invalid::new("the reply holds two or more different JSON answers; send exactly one")
        .with_tag("json_ambiguous")
}

pub(super) fn missing(opener: Option<char>) -> Invalid {
    let wanted = match opener {
        Some('{') => "object",
        Some('[') => "array",
        _ => "value",
    };
    Invalid::new(format!("no JSON answer was found; reply with one JSON {wanted} and nothing else"))
        .with_tag("json_missing")
}

/// Why `piece` is not a `T`.
pub(super) fn misfit<'a, T: Deserialize<'a>>(piece: &Piece<'a>) -> Invalid {
    // A value of the wrong type can come before a fault of syntax, which matters more.
    if let Err(error) = serde_json::from_str::<IgnoredAny>(piece.text) {
        // Skipping a value gives vaguer messages than reading it.
        let error = serde_json::from_str::<serde_json::Value>(piece.text).err().unwrap_or(error);
        return malformed(&error);
    }
    if piece.is_fragment() {
        return malformed(&"its brackets do not match");
    }
    if is_array_for_object::<T>(piece.text) {
        return Invalid::new("expected one JSON object, not an array").with_tag("json_shape");
    }
    let mut json = serde_json::Deserializer::from_str(piece.text);
    match serde_path_to_error::deserialize::<_, T>(&mut json) {
        Err(error) => wrong_shape::<T>(&error),
        // Only a `Deserialize` that changes its mind gets here.
        Ok(_) => two_answers(),
    }
}

fn malformed(fault: &dyn std::fmt::Display) -> Invalid {
    Invalid::new(format!("the JSON is malformed: {fault}")).with_tag("json_syntax")
}

fn wrong_shape<'a, T: Deserialize<'a>>(
    error: &serde_path_to_error::Error<serde_json::Error>,
) -> Invalid {
    let (path, fault) = (error.path(), error.inner());
    let message = fault.to_string();
    let position = format!(" at line {} column {}", fault.line(), fault.column());
    let message = message.strip_suffix(&position).unwrap_or(&message);

    let segments: Vec<&Segment> = path.iter().collect();
    let mut tag = probe::declared_path::<T>(&segments);
    // serde names a missing field from the type's own list.
    if let Some(field) = message.strip_prefix("missing field `").and_then(|m| m.strip_suffix('`')) {
        tag.extend([".", field]);
    }
    let tag = match tag.trim_start_matches('.') {
        "" | "*" | "[]" => "json_shape",
        named => named,
    };
    let reason = if segments.is_empty() {
        abridge(message)
    } else {
        format!("`{}`: {}", abridge(&path.to_string()), abridge(message))
    };
    Invalid::new(reason).with_tag(shorten(tag.to_owned(), MAX_TAG_BYTES))
}

fn abridge(text: &str) -> String {
    if text.len() <= 2 * KEPT_BYTES {
        return text.to_owned();
    }
    let (head, tail) =
        (text.floor_char_boundary(KEPT_BYTES), text.ceil_char_boundary(text.len() - KEPT_BYTES));
    format!("{}…{}", &text[..head], &text[tail..])
}
