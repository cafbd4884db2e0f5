//! Holds errors across a wait, if that leaves the future `Send`.
//!
//! An error that is `Send` is held while its record is stored. One that is not would cost the future
//! its `Send`, so it is held only where the options demand it. Method resolution makes the choice:
//! [`Probe::call`] applies if it can, and otherwise the one that `Deref` leads to.

use std::{marker::PhantomData, ops::Deref};

use super::{Call, guard::Guard};
use crate::engine::{Settings, Slot};

pub trait Store {
    type Error;
    const CAN_KEEP: bool;
    const EMPTY: Self;

    /// Gives `error` back if it cannot be held.
    fn put(&mut self, slot: Slot, error: Self::Error) -> Option<Self::Error>;
    fn take(&mut self, slot: Slot) -> Option<Self::Error>;
}

pub struct Keeps<E>([Option<E>; 2]);

impl<E> Store for Keeps<E> {
    type Error = E;
    const CAN_KEEP: bool = true;
    const EMPTY: Self = Self([None, None]);

    fn put(&mut self, slot: Slot, error: E) -> Option<E> {
        self.0[slot as usize] = Some(error);
        None
    }

    fn take(&mut self, slot: Slot) -> Option<E> {
        self.0[slot as usize].take()
    }
}

pub struct KeepsNone<E>(PhantomData<fn() -> E>);

impl<E> Store for KeepsNone<E> {
    type Error = E;
    const CAN_KEEP: bool = false;
    const EMPTY: Self = Self(PhantomData);

    fn put(&mut self, _slot: Slot, error: E) -> Option<E> {
        Some(error)
    }

    fn take(&mut self, _slot: Slot) -> Option<E> {
        None
    }
}

pub struct Probe<E>(KeepsNone<E>);

impl<E> Probe<E> {
    pub(super) const NEW: Self = Self(KeepsNone::EMPTY);

    /// Begins a call that must hold errors, whether or not they are `Send`.
    #[inline(always)]
    pub fn keeping_call<'s, G: Guard>(
        &self,
        settings: &'s Settings,
        guard: G,
    ) -> Call<'s, Keeps<E>, G> {
        Call::new(settings, guard)
    }
}

impl<E: Send> Probe<E> {
    #[inline(always)]
    pub fn call<'s, G: Guard>(&self, settings: &'s Settings, guard: G) -> Call<'s, Keeps<E>, G> {
        Call::new(settings, guard)
    }
}

impl<E> Deref for Probe<E> {
    type Target = KeepsNone<E>;

    #[inline(always)]
    fn deref(&self) -> &KeepsNone<E> {
        &self.0
    }
}

impl<E> KeepsNone<E> {
    #[inline(always)]
    pub fn call<'s, G: Guard>(&self, settings: &'s Settings, guard: G) -> Call<'s, Self, G> {
        Call::new(settings, guard)
    }
}
