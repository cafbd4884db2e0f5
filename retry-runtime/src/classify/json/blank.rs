//! Makes up a value for a field that is missing, so that serde goes on to the next. It is never returned.

use std::marker::PhantomData;

use serde::{
    Deserializer,
    de::{
        DeserializeSeed, EnumAccess, Error, IntoDeserializer, VariantAccess, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
};

/// A type may contain itself.
const DEEPEST: u8 = 6;

pub(super) struct Blank<E>(u8, PhantomData<E>);

impl<E: Error> Blank<E> {
    pub const fn new() -> Self {
        Self(0, PhantomData)
    }

    fn inner(&self) -> Result<impl Fn() -> Self + use<E>, E> {
        let depth = self.0 + 1;
        (depth <= DEEPEST).then_some(move || Self(depth, PhantomData)).ok_or(E::custom("too deep"))
    }
}

macro_rules! give {
    ($visit:ident($($value:expr)?): $($method:ident)*) => {
        give!(@each |visitor: V| visitor.$visit($($value)?); $($method)*);
    };
    (@each $give:expr; $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
            $give(visitor)
        }
    )*};
}

impl<'de, E: Error> Deserializer<'de> for Blank<E> {
    type Error = E;

    // Not zero, which a `NonZero` would refuse.
    give!(visit_u64(1): deserialize_any);
    give!(visit_bool(false): deserialize_bool);
    give!(visit_borrowed_str("1"): deserialize_char deserialize_str deserialize_string);
    give!(visit_none(): deserialize_option);
    give!(visit_unit(): deserialize_unit);

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        self.deserialize_tuple(0, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        visitor.visit_map(MapDeserializer::new(std::iter::empty::<((), ())>()))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, E> {
        visitor.visit_newtype_struct(self.inner()?())
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, E> {
        visitor.visit_seq(SeqDeserializer::new(std::iter::repeat_with(self.inner()?).take(length)))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, E> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, E> {
        visitor.visit_enum(First(variants.first().unwrap_or(&""), self.inner()?()))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 bytes byte_buf unit_struct tuple_struct
        identifier ignored_any
    }
}

impl<E: Error> IntoDeserializer<'_, E> for Blank<E> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// An enum's first variant.
struct First<E>(&'static str, Blank<E>);

impl<'de, E: Error> EnumAccess<'de> for First<E> {
    type Error = E;
    type Variant = Blank<E>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Blank<E>), E> {
        Ok((seed.deserialize(self.0.into_deserializer())?, self.1))
    }
}

impl<'de, E: Error> VariantAccess<'de> for Blank<E> {
    type Error = E;

    fn unit_variant(self) -> Result<(), E> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, E> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, E> {
        self.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, E> {
        self.deserialize_tuple(fields.len(), visitor)
    }
}
