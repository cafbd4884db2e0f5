//! The options that are values at run time. They may be part of `&mut self`, so each step borrows
//! them afresh.

use crate::{
    context::Commit, key::KeyRef, model::Interrupted, time::CancellationToken, upstream::Upstream,
};

/// What a call shares with others.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shared<'a> {
    pub(crate) cancel: Option<&'a CancellationToken>,
    pub(crate) upstream: Option<&'a Upstream>,
}

impl Shared<'_> {
    #[inline]
    pub(super) fn is_cancelled(self) -> bool {
        self.cancel.is_some_and(CancellationToken::is_cancelled)
    }
}

#[must_use]
pub struct Live<'a, E> {
    pub(super) shared: Shared<'a>,
    pub(super) interrupt: Option<fn(Interrupted) -> E>,
    pub(super) committed: bool,
    pub(super) key_changed: bool,
}

impl<'a, E> Live<'a, E> {
    #[inline(always)]
    pub const fn new() -> Self {
        Self::sharing(Shared { cancel: None, upstream: None })
    }

    #[inline(always)]
    pub(crate) const fn sharing(shared: Shared<'a>) -> Self {
        Self { shared, interrupt: None, committed: false, key_changed: false }
    }

    /// For a key that is part of a lent `self`: one that an attempt has changed protects nothing.
    #[inline(always)]
    pub fn key_now(self, before: &KeyRef<'_>, now: &KeyRef<'_>) -> Self {
        Self { key_changed: before != now, ..self }
    }

    #[inline(always)]
    pub const fn cancel(self, token: &'a CancellationToken) -> Self {
        Self { shared: Shared { cancel: Some(token), ..self.shared }, ..self }
    }

    #[inline(always)]
    pub const fn upstream(self, upstream: &'a Upstream) -> Self {
        Self { shared: Shared { upstream: Some(upstream), ..self.shared }, ..self }
    }

    #[inline(always)]
    pub const fn interrupt(self, interrupt: fn(Interrupted) -> E) -> Self {
        Self { interrupt: Some(interrupt), ..self }
    }

    #[inline(always)]
    pub fn commit(self, commit: &Commit) -> Self {
        Self { committed: commit.is_set(), ..self }
    }
}
