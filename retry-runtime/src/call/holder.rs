//! Holds a value or an error across a wait, where that leaves the future `Send`.

use std::marker::PhantomData;

pub trait Holder {
    type Item;
    const CAN_HOLD: bool;
    const EMPTY: Self;

    /// Gives `item` back if it cannot be held.
    fn put(&mut self, item: Self::Item) -> Option<Self::Item>;
    fn take(&mut self) -> Option<Self::Item>;
}

impl<T> Holder for Option<T> {
    type Item = T;
    const CAN_HOLD: bool = true;
    const EMPTY: Self = None;

    fn put(&mut self, item: T) -> Option<T> {
        *self = Some(item);
        None
    }

    fn take(&mut self) -> Option<T> {
        self.take()
    }
}

pub struct HoldsNothing<T>(PhantomData<fn() -> T>);

impl<T> Holder for HoldsNothing<T> {
    type Item = T;
    const CAN_HOLD: bool = false;
    const EMPTY: Self = Self(PhantomData);

    fn put(&mut self, item: T) -> Option<T> {
        Some(item)
    }

    fn take(&mut self) -> Option<T> {
        None
    }
}
