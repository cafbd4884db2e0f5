//! The options that are values at run time, gathered for one step of a call.

use super::Commit;
use crate::{
    Interrupted, KeyRef, Upstream,
    cancel::{Cancel, CancellationToken},
    engine::{Settings, Shared},
    nesting::Event,
    upstream::Ticket,
};

/// Leave to start one attempt.
#[derive(Clone, Copy, Debug)]
pub struct Admitted(pub(super) Ticket);

#[must_use]
pub struct Scene<'a, E> {
    pub(super) settings: &'a Settings,
    pub(super) key: &'a KeyRef<'a>,
    pub(super) shared: Shared<'a>,
    pub(super) interrupt: Option<fn(Interrupted) -> E>,
    pub(super) committed: bool,
    pub(super) key_changed: bool,
}

impl<'a, E> Scene<'a, E> {
    #[inline(always)]
    pub fn new(settings: &'a Settings) -> Self {
        let shared = Shared::default();
        Self {
            settings,
            key: &KeyRef::NONE,
            shared,
            interrupt: None,
            committed: false,
            key_changed: false,
        }
    }

    #[inline(always)]
    pub const fn key(mut self, key: &'a KeyRef<'a>) -> Self {
        self.key = key;
        self
    }

    /// For a key that is part of a lent `self`: one that an attempt has changed protects nothing.
    #[inline(always)]
    pub fn key_now(mut self, key: &KeyRef<'_>) -> Self {
        self.key_changed = self.key != key;
        self
    }

    #[inline(always)]
    pub const fn cancel(mut self, token: &'a CancellationToken) -> Self {
        self.shared.cancel = Cancel(Some(token));
        self
    }

    #[inline(always)]
    pub const fn upstream(mut self, upstream: &'a Upstream) -> Self {
        self.shared.upstream = Some(upstream);
        self
    }

    #[inline(always)]
    pub const fn admitted(mut self, admitted: Admitted) -> Self {
        self.shared.ticket = admitted.0;
        self
    }

    #[inline(always)]
    pub const fn interrupt(mut self, interrupt: fn(Interrupted) -> E) -> Self {
        self.interrupt = Some(interrupt);
        self
    }

    #[inline(always)]
    pub fn commit(mut self, commit: &Commit) -> Self {
        self.committed = commit.is_set();
        self
    }

    #[inline(always)]
    pub(super) fn succeeded(&self) {
        Event::note_effect(self.settings.effect, self.key.is_present() && !self.key_changed);
        if let Some(upstream) = self.shared.upstream {
            upstream.succeeded(self.shared.ticket, self.settings.clock);
        }
    }
}
