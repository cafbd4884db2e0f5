//! A JSON object, read one level at a time.
//!
//! Only the envelope is decoded. A model's output may be nested without end or hold half a
//! surrogate pair, and neither should hide the fields around it. A field of an unexpected type
//! reads as absent.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

pub(crate) struct Object<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Object<'a> {
    /// The object that `json` holds, or each object of the array that it holds.
    pub(crate) fn each(json: &'a RawValue) -> impl Iterator<Item = Self> + use<'a> {
        let items = serde_json::from_str(json.get()).unwrap_or_else(|_| vec![json]);
        items.into_iter().filter_map(Self::new)
    }

    fn new(json: &'a RawValue) -> Option<Self> {
        json.get().starts_with('{').then(|| serde_json::from_str(json.get()).ok().map(Self))?
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|json| json.get() != "null")
    }

    /// Absent, null, only space, or a list or an object with nothing in it.
    pub(crate) fn is_blank(&self, key: &str) -> bool {
        let json = self.0.get(key).map_or("null", |json| json.get());
        match json.starts_with('"') {
            true => self.get::<String>(key).is_some_and(|text| text.trim().is_empty()),
            false => {
                json == "null"
                    || json.starts_with(['[', '{']) && json[1..json.len() - 1].trim().is_empty()
            }
        }
    }

    pub(crate) fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    /// A string that is not blank.
    pub(crate) fn text(&self, key: &str) -> Option<String> {
        self.get(key).filter(|text: &String| !text.trim().is_empty())
    }

    /// A number as it was written, in quotes or not.
    pub(crate) fn numeral(&self, key: &str) -> Option<&'a str> {
        Some(self.0.get(key)?.get().trim_matches('"'))
    }

    pub(crate) fn object(&self, key: &str) -> Option<Self> {
        Self::new(self.0.get(key)?)
    }

    pub(crate) fn objects(&self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.0.get(key).copied().into_iter().flat_map(Self::each)
    }
}

/// A body's text, without a byte-order mark or leading space.
pub(crate) fn trimmed(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim_start()
}

/// The JSON values at the start of `text`, one after another.
pub(crate) fn documents(text: &str) -> impl Iterator<Item = serde_json::Result<&RawValue>> {
    serde_json::Deserializer::from_str(text).into_iter()
}
