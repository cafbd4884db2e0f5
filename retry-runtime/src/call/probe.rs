//! Begins the call of a function with the attribute, choosing what it may hold across a wait.
//!
//! To hold what is not `Send` would cost the future its `Send`. Method resolution makes the choice:
//! the inherent method applies if its bound holds, and otherwise that of [`Unsendable`].

use std::{borrow::Cow, marker::PhantomData};

use super::{
    driver::Call,
    holder::{Holder, HoldsNothing},
    state::Describe,
};
use crate::{key::KeyRef, rules::Settings};

/// A function's settings, and its call's key.
pub struct Declared<'a>(&'a Settings, Option<&'a KeyRef<'a>>);

impl Describe for Declared<'_> {
    #[inline(always)]
    fn settings(&self) -> &Settings {
        self.0
    }

    fn key(&self) -> &KeyRef<'_> {
        self.1.unwrap_or(&KeyRef::NONE)
    }

    fn name(&self) -> Cow<'static, str> {
        self.0.name.into()
    }
}

pub struct Probe<V, E>(PhantomData<fn() -> (V, E)>);

type Key<'a> = Option<&'a KeyRef<'a>>;

impl<V: Holder, E> Probe<V, E> {
    pub(super) const NEW: Self = Self(PhantomData);

    /// Begins a call that must hold errors, whether or not they are `Send`.
    #[inline(always)]
    pub fn holding_call<'a>(
        self,
        of: &'a Settings,
        key: Key<'a>,
    ) -> Call<Declared<'a>, V, Option<E>> {
        Call::new(Declared(of, key))
    }
}

impl<V: Holder<Item: Send>, E> Probe<V, E> {
    #[inline(always)]
    pub const fn hold_value(self) -> Probe<Option<V::Item>, E> {
        Probe::NEW
    }
}

impl<V: Holder, E: Send> Probe<V, E> {
    #[inline(always)]
    pub fn call<'a>(self, of: &'a Settings, key: Key<'a>) -> Call<Declared<'a>, V, Option<E>> {
        self.holding_call(of, key)
    }
}

pub trait Unsendable<V: Holder, E> {
    #[inline(always)]
    fn hold_value(&self) -> Probe<V, E> {
        Probe::NEW
    }

    #[inline(always)]
    fn call<'a>(&self, of: &'a Settings, key: Key<'a>) -> Call<Declared<'a>, V, HoldsNothing<E>> {
        Call::new(Declared(of, key))
    }
}

impl<V: Holder, E> Unsendable<V, E> for Probe<V, E> {}
