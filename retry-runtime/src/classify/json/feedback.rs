//! What a model is told about its reply, and the tag that a record keeps in place of that.

use serde::{Deserialize, de::IgnoredAny};
use serde_path_to_error::Segment;

use super::{
    digest::digest,
    faults::{Fault, abridge, faults},
    probe,
    read::is_array_for_object,
    scan::Piece,
};
use crate::{classify::invalid::Invalid, redact::shorten};

const MAX_TAG_BYTES: usize = 100;

pub(super) fn cut_off() -> Invalid {
    Invalid::new("the reply was cut off before the end of its JSON; send all of it, more briefly")
        .with_tag("json_cut_off")
}

pub(super) fn too_large(limit: usize) -> Invalid {
    Invalid::new(format!("the reply is over the limit of {} MiB; send less", limit >> 20))
        .with_tag("json_too_large")
}

pub(super) fn too_many_pieces() -> Invalid {
    Invalid::new("the reply holds a great many separate JSON values; send exactly one")
        .with_tag("json_ambiguous")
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
    if let Err(error) = digest(piece.text) {
        return malformed(&error);
    }
    if piece.is_fragment() {
        return malformed(&"its brackets do not match");
    }
    if is_array_for_object::<T>(piece.text) {
        return Invalid::new("expected one JSON object, not an array").with_tag("json_shape");
    }
    let faults = faults::<T>(piece.text);
    // A `RawValue` keeps its text, so it can take no slip.
    if faults.iter().any(|fault| fault.message.ends_with("any valid JSON value"))
        && let Err(slip) = serde_json::from_str::<IgnoredAny>(piece.text)
    {
        return malformed(&slip);
    }
    // Only a `Deserialize` that changes its mind has none.
    let Some(first) = faults.first() else { return two_answers() };
    let reasons: Vec<_> = faults.iter().map(reason).collect();
    Invalid::new(reasons.join("\n")).with_tag(tag::<T>(first))
}

fn malformed(fault: &dyn std::fmt::Display) -> Invalid {
    Invalid::new(format!("the JSON is malformed: {fault}")).with_tag("json_syntax")
}

fn reason(Fault { path, message }: &Fault) -> String {
    match path.iter().next() {
        None => message.clone(),
        Some(_) => format!("`{}`: {message}", abridge(&path.to_string())),
    }
}

fn tag<'a, T: Deserialize<'a>>(fault: &Fault) -> String {
    let segments: Vec<&Segment> = fault.path.iter().collect();
    let mut tag = probe::declared_path::<T>(&segments);
    tag.extend(fault.missing_field().into_iter().flat_map(|field| [".", field]));
    match tag.trim_start_matches('.') {
        "" | "*" | "[]" => "json_shape".to_owned(),
        named => shorten(named.to_owned(), MAX_TAG_BYTES),
    }
}
