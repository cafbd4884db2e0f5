//! What a call keeps for the ledgers until it ends.

use std::{borrow::Cow, mem};

use crate::record::{CallId, review::strike};

/// An attempt may run for ever. Failures past this many stay items of their own.
const MOST_CAUSES: usize = 10_000;

/// A function, and a key of its own.
pub(crate) type Job = (Cow<'static, str>, String);

#[derive(Default)]
pub(crate) struct Books {
    /// The call's function and key, if it has a key.
    pub job: Option<Job>,
    /// The call, if it is an effect that has been written down.
    pub effect: Option<CallId>,
    /// The id of its own effect, once that is written down, and whether it has waited for that.
    pub own: Option<(u64, bool)>,
    /// Effects inside it that succeeded, which nobody outside has been told of yet.
    pub held: Vec<u64>,
    /// Its last failure was passed up from a call that is in review for it.
    pub is_reviewed_inside: bool,
    /// Its last failure came straight after that of a call inside it, perhaps mapped to another error.
    pub follows_inner: bool,
    /// The calls directly inside it that went to review.
    failed: Vec<Cause>,
}

/// A failed call, with those that it passed up.
pub(crate) struct Cause {
    pub ids: Vec<u64>,
    /// The job that they are listed under, if any.
    pub job: Option<Job>,
    /// The attempt of the call around them in which they failed.
    pub attempt: u32,
}

impl Books {
    pub fn note_failure(&mut self, cause: Cause) {
        if self.failed.len() < MOST_CAUSES {
            self.failed.push(cause);
        }
    }

    /// The failures that become this call's, now that it has failed too.
    ///
    /// One with no key has no other way to close. A job stays its own if it is one of several, as in a
    /// batch, or if this call carried on from it.
    pub fn take_causes(&mut self, in_doubt: bool) -> (Vec<u64>, Option<Job>) {
        let failed = mem::take(&mut self.failed);
        let mut jobs = failed.iter().filter_map(|cause| cause.job.as_ref());
        let only = jobs
            .next()
            .filter(|first| (in_doubt || self.follows_inner) && jobs.all(|job| job == *first));
        let adopted = failed.iter().filter(|cause| cause.job.is_none() || only.is_some());
        (adopted.flat_map(|cause| &cause.ids).copied().collect(), only.cloned())
    }

    /// The failures with no key that this call's success in `attempt` has made good.
    pub fn take_mended(&mut self, attempt: u32) -> Vec<u64> {
        let failed = mem::take(&mut self.failed);
        let is_clean = failed.iter().all(|cause| cause.attempt < attempt);
        failed
            .into_iter()
            .filter(|cause| is_clean && cause.job.is_none())
            .flat_map(|cause| cause.ids)
            .collect()
    }
}

// A task that an attempt merely drives reports to a log that no call ends.
impl Drop for Books {
    fn drop(&mut self) {
        strike(mem::take(&mut self.held));
    }
}
