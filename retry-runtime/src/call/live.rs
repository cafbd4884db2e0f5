//! The options that are values at run time. They may be part of `&mut self`, so each step borrows
//! them afresh.

use crate::{time::CancellationToken, upstream::Upstream};

#[derive(Clone, Copy, Debug, Default)]
pub struct Live<'a> {
    pub cancel: Option<&'a CancellationToken>,
    pub upstream: Option<&'a Upstream>,
    pub cost: Option<f32>,
    pub committed: bool,
    /// For a key that is part of a lent `self`: one that an attempt has changed protects nothing.
    pub key_changed: bool,
}

impl Live<'_> {
    pub const NONE: Self =
        Self { cancel: None, upstream: None, cost: None, committed: false, key_changed: false };

    #[inline]
    pub(super) fn is_cancelled(self) -> bool {
        self.cancel.is_some_and(CancellationToken::is_cancelled)
    }
}
