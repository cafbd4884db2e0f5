//! Knows a JSON Schema that a model quotes back from its prompt.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};

/// A schema names the answer's keys, but is no try at it.
pub(super) fn is_schema(text: &str) -> bool {
    serde_json::from_str::<Schema>(text).is_ok_and(|schema| schema.r#type == "object")
}

#[derive(Deserialize)]
struct Schema {
    r#type: String,
    #[serde(rename = "properties")]
    _properties: Objects,
}

#[derive(Deserialize)]
struct Object {}

/// An object whose values are all objects. None of it is kept.
struct Objects;

impl<'de> Deserialize<'de> for Objects {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Self)
    }
}

impl<'de> Visitor<'de> for Objects {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        while entries.next_entry::<IgnoredAny, Object>()?.is_some() {}
        Ok(self)
    }
}
