//! Which error the caller gets.

use super::Settings;
use crate::{Class, Interrupted, Verdict};

/// A place for an error that the caller may yet get. The errors are generic, so the call holds them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The first failure that may have applied, or the very first under `report = "first"`.
    Preferred,
    /// The last failure.
    Latest,
}

/// The error that a stopped call returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reported {
    Kept(Slot),
    Interrupted(Interrupted),
}

/// The verdicts of the errors in each [`Slot`].
#[derive(Debug, Default)]
pub(super) struct Choice {
    preferred: Option<Verdict>,
    latest: Option<Verdict>,
    in_doubt: bool,
}

impl Choice {
    /// Takes one failure, and says whether it is now the preferred one.
    pub fn prefers(
        &mut self,
        settings: &Settings,
        verdict: &Verdict,
        is_first: bool,
        may_have_applied: bool,
    ) -> bool {
        if self.in_doubt {
            return false;
        }
        self.in_doubt = settings.effect.is_unrepeatable() && may_have_applied;
        let is_transient = verdict.class() == Class::Transient;
        let prefers = self.in_doubt || settings.report_first && is_first && is_transient;
        if prefers || !is_transient {
            self.preferred = prefers.then(|| verdict.clone());
        }
        prefers
    }

    pub fn keep_latest(&mut self, verdict: &Verdict) {
        self.latest = Some(verdict.clone());
    }

    pub const fn in_doubt(&self) -> bool {
        self.in_doubt
    }

    /// The best error in hand, and its verdict.
    pub fn kept(&self) -> Option<(Slot, &Verdict)> {
        let preferred = self.preferred.as_ref().map(|verdict| (Slot::Preferred, verdict));
        preferred.or_else(|| self.latest.as_ref().map(|verdict| (Slot::Latest, verdict)))
    }
}
