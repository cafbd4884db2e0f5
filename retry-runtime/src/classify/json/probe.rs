//! Learns about a type from what its `Deserialize` asks for.

use std::{fmt, iter};

use serde::{
    Deserialize, Deserializer,
    de::{
        self, DeserializeSeed, EnumAccess, IntoDeserializer, VariantAccess, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
};
use serde_path_to_error::Segment;

/// The bracket that opens a `T`, unless it is a scalar or can take several shapes.
pub(super) fn opener<'a, T: Deserialize<'a>>() -> Option<char> {
    T::deserialize(Probe { path: &[], declared: &mut String::new() }).err()?.opener
}

/// `path` in the words of `T`'s own declaration, as in `.items[].price`. An index or a map's key
/// comes from the reply, so it is written `[]` or `*`.
pub(super) fn declared_path<'a, T: Deserialize<'a>>(path: &[&Segment]) -> String {
    let mut declared = String::new();
    // The probe holds no values, so it always ends in `Stop`.
    let _ = T::deserialize(Probe { path, declared: &mut declared });
    declared
}

/// Leads a type down `path`, and no further.
struct Probe<'p> {
    path: &'p [&'p Segment],
    declared: &'p mut String,
}

impl<'p> Probe<'p> {
    fn key(&self) -> Option<&'p str> {
        match self.path.first()? {
            Segment::Map { key } | Segment::Enum { variant: key } => Some(key),
            _ => None,
        }
    }

    fn declared_key(&self, names: &[&'static str]) -> Option<&'static str> {
        names.iter().copied().find(|name| Some(*name) == self.key())
    }

    fn descend(self, written: [&str; 2]) -> Self {
        self.declared.extend(written);
        Self { path: &self.path[1..], ..self }
    }
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Stop;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Stop> {
        Err(Stop { opener: None })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Stop> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Stop> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Stop> {
        let Some(Segment::Seq { .. }) = self.path.first() else { return Err(ARRAY) };
        visitor.visit_seq(SeqDeserializer::new(iter::once(self.descend(["[", "]"]))))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, _: V) -> Result<V::Value, Stop> {
        Err(ARRAY)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        _: V,
    ) -> Result<V::Value, Stop> {
        Err(ARRAY)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Stop> {
        let key = self.key().ok_or(OBJECT)?;
        visitor.visit_map(MapDeserializer::new(iter::once((key, self.descend([".", "*"])))))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Stop> {
        let field = self.declared_key(fields).ok_or(OBJECT)?;
        visitor.visit_map(MapDeserializer::new(iter::once((field, self.descend([".", field])))))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Stop> {
        let variant = self.declared_key(variants).ok_or(Stop { opener: None })?;
        visitor.visit_enum(Variant(variant, self.descend([".", variant])))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct identifier ignored_any
    }
}

impl IntoDeserializer<'_, Stop> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct Variant<'p>(&'static str, Probe<'p>);

impl<'de, 'p> EnumAccess<'de> for Variant<'p> {
    type Error = Stop;
    type Variant = Probe<'p>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Probe<'p>), Stop> {
        Ok((seed.deserialize(self.0.into_deserializer())?, self.1))
    }
}

impl<'de> VariantAccess<'de> for Probe<'_> {
    type Error = Stop;

    fn unit_variant(self) -> Result<(), Stop> {
        Err(Stop { opener: None })
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Stop> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, _: V) -> Result<V::Value, Stop> {
        Err(ARRAY)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Stop> {
        self.deserialize_struct("", fields, visitor)
    }
}

/// Ends a probe, with the bracket that the type was waiting for.
#[derive(Debug)]
struct Stop {
    opener: Option<char>,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the probe has ended")
    }
}

impl std::error::Error for Stop {}

const ARRAY: Stop = Stop { opener: Some('[') };
const OBJECT: Stop = Stop { opener: Some('{') };

impl de::Error for Stop {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self { opener: None }
    }
}
