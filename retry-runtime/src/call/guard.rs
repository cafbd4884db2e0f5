//! What an attempt leaves behind even if it never returns.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{
    KeyRef,
    nesting::{self, Event, Running},
};

/// Lets an effect that is dropped in its first attempt be recorded. Other functions use `()`.
pub trait Guard {
    #[inline(always)]
    fn arm(&mut self) {}

    /// Marks a success.
    #[inline(always)]
    fn disarm(&mut self) {}

    #[inline(always)]
    fn armed(&self) -> Option<&KeyRef<'_>> {
        None
    }
}

impl Guard for () {}

pub struct EffectGuard<'a> {
    key: &'a KeyRef<'a>,
    armed: bool,
    _running: Running,
}

impl<'a> EffectGuard<'a> {
    #[inline(always)]
    #[must_use]
    pub fn new(key: Option<&'a KeyRef<'a>>) -> Self {
        Self { key: key.unwrap_or(&KeyRef::NONE), armed: false, _running: Running::begin() }
    }
}

impl Guard for EffectGuard<'_> {
    #[inline(always)]
    fn arm(&mut self) {
        self.armed = true;
    }

    #[inline(always)]
    fn disarm(&mut self) {
        self.armed = false;
    }

    #[inline(always)]
    fn armed(&self) -> Option<&KeyRef<'_>> {
        self.armed.then_some(self.key)
    }
}

/// What `commit!()` sets. It is atomic because a body may commit from a scoped thread.
#[derive(Debug, Default)]
pub struct Commit(AtomicBool);

impl Commit {
    #[inline]
    #[must_use]
    pub const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    #[inline]
    pub fn set(&self) {
        self.0.store(true, Relaxed);
        // A retry from outside would repeat the output just as well.
        nesting::note(Event::Commit);
    }

    #[inline]
    pub(super) fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }
}
