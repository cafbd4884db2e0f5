//! The fields that keep well-formed JSON from being a `T`.

use serde::{Deserialize, Deserializer, de::IgnoredAny};
use serde_path_to_error::{Path, Track};

use super::{digest::lenient, patches::Patches, strict};

use crate::redact::boundary;

const MOST_FAULTS: usize = 10;
/// A fault takes up to four readings to patch over, unless it is deep in types that allow no blank.
const MOST_READINGS: usize = 5 * MOST_FAULTS;
/// Of a path or a message, which can quote a value of any size, this much is kept at each end.
const KEPT_BYTES: usize = 300;

pub(super) struct Fault {
    pub path: Path,
    pub message: String,
}

impl Fault {
    /// serde names a missing field from the type's own list.
    pub fn missing_field(&self) -> Option<&str> {
        self.message.strip_prefix("missing field `")?.strip_suffix('`')
    }

    fn place(&self) -> String {
        let parts = self.path.iter().map(ToString::to_string);
        parts.chain(self.missing_field().map(str::to_owned)).map(|part| part + "\0").collect()
    }
}

pub(super) fn faults<'a, T: Deserialize<'a>>(json: &'a str) -> Vec<Fault> {
    // Only serde_json's own parser can fill a `RawValue`.
    let is_exact = serde_json::from_str::<IgnoredAny>(json).is_ok();
    let (mut faults, mut patches) = (Vec::<Fault>::new(), Patches::default());
    for _ in 0..MOST_READINGS {
        let fault = if is_exact {
            first_fault::<T, _>(&mut serde_json::Deserializer::from_str(json), &patches)
        } else {
            first_fault::<T, _>(&mut lenient(json), &patches)
        };
        let Some(fault) = fault else { break };
        // A field that was left out for its own fault now seems to be missing.
        let is_news = match fault.missing_field() {
            Some(_) if patches.failed_in_blank() => false,
            Some(_) => !faults.iter().any(|known| known.place().starts_with(&fault.place())),
            None => !patches.may_have_caused_failure(),
        };
        let can_go_on = patches.cover_failure(fault.missing_field());
        faults.extend(is_news.then_some(fault));
        if !can_go_on || faults.len() == MOST_FAULTS {
            break;
        }
    }
    faults
}

fn first_fault<'a, T: Deserialize<'a>, D: Deserializer<'a>>(
    parser: D,
    patches: &Patches,
) -> Option<Fault> {
    let mut track = Track::new();
    let parser = serde_path_to_error::Deserializer::new(parser, &mut track);
    let message = strict::deserialize::<T, _>(parser, Some(patches)).err()?.to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    let message = if message == "trailing characters" { "too many items" } else { message };
    Some(Fault { path: track.path(), message: abridge(message) })
}

pub(super) fn abridge(text: &str) -> String {
    if text.len() <= 2 * KEPT_BYTES {
        return text.to_owned();
    }
    let (head, tail) =
        (boundary::floor(text, KEPT_BYTES), boundary::ceil(text, text.len() - KEPT_BYTES));
    format!("{}…{}", &text[..head], &text[tail..])
}
