//! Stands between a parser and a type, to see each value and each struct go by.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, EnumAccess, IgnoredAny, MapAccess, SeqAccess, VariantAccess, Visitor},
};

use super::{fields::Fields, patches::Patches};

/// Reads a `T`, but fills no struct from an object that was [meant for another](Fields).
#[inline]
pub(super) fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    parser: D,
    patches: Option<&Patches>,
) -> Result<T, D::Error> {
    Strict(std::marker::PhantomData, patches).deserialize(parser)
}

/// Any of serde's parts, with the same part inside.
struct Strict<'p, X>(X, Option<&'p Patches>);

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Strict<'_, S> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<S::Value, D::Error> {
        let number = self.1.map(Patches::begin_value);
        let result = self.0.deserialize(Strict(parser, self.1));
        if let (Err(_), Some((patches, number))) = (&result, self.1.zip(number)) {
            patches.note_failure(number);
        }
        result
    }
}

macro_rules! forward {
    ($wrap:expr; $($method:ident($($argument:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Self::Error> {
            self.0.$method($($argument,)* $wrap(visitor, self.1))
        }
    )*};
}

type Names = &'static [&'static str];

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Strict<'_, D> {
    type Error = D::Error;

    // These hold no struct. A type that takes anything keeps its own copy, out of sight.
    forward! { |visitor, _| visitor;
        deserialize_any() deserialize_bool() deserialize_char() deserialize_str() deserialize_string()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64() deserialize_bytes() deserialize_byte_buf()
        deserialize_unit() deserialize_unit_struct(name: &'static str)
        deserialize_identifier() deserialize_ignored_any()
    }

    forward! { |visitor, patches| Strict(Visit(visitor, &[]), patches);
        deserialize_option() deserialize_seq() deserialize_map()
        deserialize_newtype_struct(name: &'static str) deserialize_tuple(length: usize)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_enum(name: &'static str, variants: Names)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.0.deserialize_struct(name, fields, Strict(Visit(visitor, fields), self.1))
    }
}

/// A visitor, with the names of its fields if it makes a struct.
struct Visit<V>(V, Names);

impl<'de, V: Visitor<'de>> Visitor<'de> for Strict<'_, Visit<V>> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.0.expecting(f)
    }

    #[inline]
    fn visit_none<E: serde::de::Error>(self) -> Result<V::Value, E> {
        self.0.0.visit_none()
    }

    #[inline]
    fn visit_some<D: Deserializer<'de>>(self, parser: D) -> Result<V::Value, D::Error> {
        self.0.0.visit_some(Strict(parser, self.1))
    }

    #[inline]
    fn visit_newtype_struct<D: Deserializer<'de>>(self, parser: D) -> Result<V::Value, D::Error> {
        self.0.0.visit_newtype_struct(Strict(parser, self.1))
    }

    #[inline]
    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.0.0.visit_seq(Strict(items, self.1))
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        match self.0 {
            Visit(visitor, []) => visitor.visit_map(Strict(entries, self.1)),
            Visit(visitor, names) => {
                let mut fields = Fields::new(Strict(entries, self.1), names, self.1);
                let value = visitor.visit_map(&mut fields)?;
                fields.check().map(|()| value)
            }
        }
    }

    #[inline]
    fn visit_enum<A: EnumAccess<'de>>(self, variant: A) -> Result<V::Value, A::Error> {
        self.0.0.visit_enum(Strict(variant, self.1))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Strict<'_, A> {
    type Error = A::Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        while let Some(patches) = self.1.filter(|patches| patches.omits_next()) {
            let Some(IgnoredAny) = self.0.next_element()? else { return Ok(None) };
            patches.note_omission();
        }
        self.0.next_element_seed(Strict(seed, self.1))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Strict<'_, A> {
    type Error = A::Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        while let Some(patches) = self.1.filter(|patches| patches.omits_next()) {
            let Some((IgnoredAny, IgnoredAny)) = self.0.next_entry()? else { return Ok(None) };
            patches.note_omission();
        }
        self.0.next_key_seed(seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.0.next_value_seed(Strict(seed, self.1))
    }
}

impl<'de, 'p, A: EnumAccess<'de>> EnumAccess<'de> for Strict<'p, A> {
    type Error = A::Error;
    type Variant = Strict<'p, A::Variant>;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), A::Error> {
        self.0.variant_seed(seed).map(|(name, variant)| (name, Strict(variant, self.1)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Strict<'_, A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.0.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.0.newtype_variant_seed(Content(seed, self.1))
    }

    fn tuple_variant<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.0.tuple_variant(length, Strict(Visit(visitor, &[]), self.1))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.0.struct_variant(fields, Strict(Visit(visitor, fields), self.1))
    }
}

/// What a variant holds. It cannot be left out, so it has no number of its own.
struct Content<'p, S>(S, Option<&'p Patches>);

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Content<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Strict(parser, self.1))
    }
}
