//! Tells an object that was meant for a struct from one that only gets past it.
//!
//! serde passes over unknown keys, so any object at all fills a struct whose fields are optional.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{
        DeserializeSeed, Error, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor,
        value::BorrowedStrDeserializer,
    },
};

use super::{blank::Blank, patches::Patches};

/// A schema and a tool call keep the fields under one of these, and have a `title` or `name` of their own.
const ENVELOPES: [&str; 5] = ["properties", "arguments", "parameters", "args", "input"];

/// The entries of an object, as a struct reads them.
pub(super) struct Fields<'de, 'p, A> {
    entries: A,
    names: &'static [&'static str],
    /// The latest key, if it may be one of the struct's or an envelope's.
    key: &'de str,
    /// How many keys there have been, and how many of them the struct passed over.
    keys: usize,
    unknown: usize,
    /// The most of the struct's keys that an envelope held.
    enveloped: usize,
    /// With the object's number.
    patches: Option<(&'p Patches, usize)>,
    /// How many blanks have been given, once the object has ended.
    blanks: Option<usize>,
}

impl<'de, 'p, A: MapAccess<'de>> Fields<'de, 'p, A> {
    #[inline]
    pub fn new(entries: A, names: &'static [&'static str], patches: Option<&'p Patches>) -> Self {
        let patches = patches.map(|it| (it, it.latest_value()));
        Self { entries, names, key: "", keys: 0, unknown: 0, enveloped: 0, patches, blanks: None }
    }

    #[inline]
    pub fn check(&self) -> Result<(), A::Error> {
        if self.unknown == 0 || self.keys - self.unknown > self.enveloped {
            return Ok(());
        }
        Err(A::Error::custom(Misplaced(self.names)))
    }

    #[cold]
    fn next_patched_field<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        let Some(key) = self.next_patched_key()? else { return Ok(None) };
        self.keys += 1;
        let field = Noted(seed, self.names, &mut self.key).visit_str(&key);
        if let (Err(_), Some((patches, _))) = (&field, self.patches) {
            patches.note_failure(patches.begin_value());
        }
        field.map(Some)
    }

    /// The keys of the object, and then those that are to be blank.
    fn next_patched_key(&mut self) -> Result<Option<Cow<'de, str>>, A::Error> {
        let Some((patches, object)) = self.patches else { return Ok(None) };
        if self.blanks.is_none()
            && let Some(Key(key)) = self.entries.next_key()?
        {
            return Ok(Some(key));
        }
        let given = self.blanks.map_or(0, |given| given + 1);
        self.blanks = Some(given);
        Ok(patches.begin_blank(object, given).map(Cow::Owned))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Fields<'de, '_, A> {
    type Error = A::Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        if self.patches.is_some() {
            return self.next_patched_field(seed);
        }
        let field = self.entries.next_key_seed(Noted(seed, self.names, &mut self.key))?;
        self.keys += usize::from(field.is_some());
        Ok(field)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        if self.blanks.is_some() {
            return seed.deserialize(Blank::new());
        }
        // serde's derive reads the value of an unknown key as `IgnoredAny`, which takes no room.
        if size_of::<S::Value>() > 0 || self.names.contains(&self.key) {
            let number = self.patches.map_or(0, |(patches, _)| patches.latest_value() + 1);
            return self.entries.next_value_seed(seed).inspect_err(|_| {
                self.patches
                    .inspect(|(patches, object)| patches.note_field(number, *object, self.key));
            });
        }
        self.unknown += 1;
        if !ENVELOPES.contains(&self.key) {
            return self.entries.next_value_seed(seed);
        }
        let held = self.entries.next_value_seed(Envelope(self.names))?;
        self.enveloped = self.enveloped.max(held);
        seed.deserialize(().into_deserializer())
    }
}

/// Gives a key to the struct, and notes it.
struct Noted<'de, 'k, S>(S, &'static [&'static str], &'k mut &'de str);

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Noted<'de, '_, S> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<S::Value, D::Error> {
        parser.deserialize_identifier(self)
    }
}

impl<'de, S: DeserializeSeed<'de>> Visitor<'de> for Noted<'de, '_, S> {
    type Value = S::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    #[inline]
    fn visit_borrowed_str<E: Error>(self, key: &'de str) -> Result<S::Value, E> {
        *self.2 = key;
        self.0.deserialize(BorrowedStrDeserializer::new(key))
    }

    #[cold]
    fn visit_str<E: Error>(self, key: &str) -> Result<S::Value, E> {
        *self.2 = self.1.iter().chain(&ENVELOPES).find(|name| **name == key).unwrap_or(&"");
        self.0.deserialize(key.into_deserializer())
    }
}

struct Misplaced(&'static [&'static str]);

impl fmt::Display for Misplaced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.0.join("`, `");
        write!(f, "expected an object with the keys `{names}` itself, and no wrapper or schema")
    }
}

struct Key<'de>(Cow<'de, str>);

impl<'de> Deserialize<'de> for Key<'de> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_identifier(Self(Cow::Borrowed("")))
    }
}

impl<'de> Visitor<'de> for Key<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    #[inline]
    fn visit_borrowed_str<E>(self, key: &'de str) -> Result<Self, E> {
        Ok(Self(key.into()))
    }

    fn visit_str<E>(self, key: &str) -> Result<Self, E> {
        Ok(Self(key.to_owned().into()))
    }
}

/// Counts how many of these names are keys of a value, which may be of any kind.
struct Envelope(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for Envelope {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<usize, D::Error> {
        parser.deserialize_any(self)
    }
}

macro_rules! holds_none {
    ($($method:ident($($type:ty)?))*) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<usize, E> {
            Ok(0)
        }
    )*};
}

impl<'de> Visitor<'de> for Envelope {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    holds_none!(visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64));

    /// OpenAI sends a tool's arguments as text.
    fn visit_str<E>(self, text: &str) -> Result<usize, E> {
        Ok(serde_json::Deserializer::from_str(text).deserialize_map(self).unwrap_or(0))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<usize, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| 0)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<usize, A::Error> {
        let mut held = 0;
        while let Some((Key(key), IgnoredAny)) = entries.next_entry()? {
            held += usize::from(self.0.contains(&&*key));
        }
        Ok(held)
    }
}
