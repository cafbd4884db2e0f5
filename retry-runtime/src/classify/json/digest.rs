//! Checks the syntax of JSON, and compares values, without building them.

use std::{
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json_lenient::de::SliceRead;

/// A parser that takes the slips which have one reading: a trailing comma, a comment, and a raw line
/// end or tab in a string.
pub(super) fn lenient(json: &str) -> serde_json_lenient::Deserializer<SliceRead<'_>> {
    let (mends_text, takes_controls, takes_other_escapes) = (false, true, false);
    serde_json_lenient::Deserializer::new(SliceRead::new(
        json.as_bytes(),
        mends_text,
        takes_controls,
        takes_controls,
        takes_other_escapes,
        takes_other_escapes,
    ))
}

/// A number that is the same for the same value, however it is spaced and its keys are ordered.
pub(super) fn digest(json: &str) -> serde_json_lenient::Result<u64> {
    let mut parser = lenient(json);
    let Digest(digest) = Digest::deserialize(&mut parser)?;
    parser.end().map(|()| digest)
}

struct Digest(u64);

impl Digest {
    fn of(kind: char, value: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::new().hash_one((kind, value)))
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Self(0))
    }
}

impl<'de> Visitor<'de> for Digest {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self, E> {
        Ok(Self::of('t', value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self, E> {
        Ok(Self::of('-', value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self, E> {
        Ok(Self::of('+', value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self, E> {
        Ok(Self::of('.', value.to_bits()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Self, E> {
        Ok(Self::of('"', value))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(item)) = items.next_element()? {
            self = Self::of(',', (self.0, item));
        }
        Ok(Self::of('[', self.0))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((Self(key), Self(value))) = entries.next_entry()? {
            self.0 = self.0.wrapping_add(Self::of(':', (key, value)).0);
        }
        Ok(Self::of('{', self.0))
    }
}
