//! Which error the caller gets.

use super::{decision::Decision, settings::Settings};
use crate::model::{Class, Interrupted, Outcome, Verdict};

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

/// A failure whose error the caller may get.
#[derive(Clone, Debug)]
pub(crate) struct Kept {
    pub attempt: u32,
    pub verdict: Verdict,
}

/// The failures in each [`Slot`]. They are boxed because most waiting calls keep none.
#[derive(Debug, Default)]
pub(crate) struct Choice {
    preferred: Option<Box<Kept>>,
    latest: Option<Box<Kept>>,
    in_doubt: bool,
}

impl Choice {
    /// Takes one failure, and says whether it is now the preferred one.
    pub fn prefers(&mut self, settings: &Settings, failure: &Kept, may_have_applied: bool) -> bool {
        if self.in_doubt {
            return false;
        }
        self.in_doubt = settings.effect.is_unrepeatable() && may_have_applied;
        let is_transient = failure.verdict.class() == Class::Transient;
        let prefers =
            self.in_doubt || settings.report_first && failure.attempt == 1 && is_transient;
        if prefers || !is_transient {
            self.preferred = prefers.then(|| failure.clone().into());
        }
        prefers
    }

    /// Takes a failure that is not preferred, and says whether it is now the latest one. An error can
    /// hold a connection, so it outlives its attempt only if the call `may_end_in_wait`.
    pub fn keeps(
        &mut self,
        failure: &Kept,
        decision: Decision,
        says_little: bool,
        may_end_in_wait: bool,
    ) -> bool {
        let keeps = match decision {
            Decision::Retry(_) => may_end_in_wait && !says_little,
            Decision::Stop(Outcome::OutOfTime) => !says_little || self.best().is_none(),
            Decision::Stop(_) => true,
        };
        if keeps {
            self.latest = Some(failure.clone().into());
        }
        keeps
    }

    /// Whether the call's own effect may have applied.
    pub const fn in_doubt(&self) -> bool {
        self.in_doubt
    }

    /// The best error in hand.
    pub fn best(&self) -> Option<(Slot, &Kept)> {
        let preferred = self.preferred.as_deref().map(|kept| (Slot::Preferred, kept));
        preferred.or_else(|| self.latest.as_deref().map(|kept| (Slot::Latest, kept)))
    }

    /// The error that takes the place of `interrupted`. A cancellation gives way only to a doubt.
    pub fn instead_of(&self, interrupted: Interrupted) -> Option<(Slot, &Kept)> {
        self.best().filter(|_| interrupted != Interrupted::Cancelled || self.in_doubt)
    }
}
