//! What a call keeps for the ledgers until it ends.

use std::{borrow::Cow, mem};

use crate::record::review::strike;

/// An attempt may run for ever. Failures past this many stay items of their own.
const MOST_CAUSES: usize = 10_000;

#[derive(Default)]
pub(crate) struct Books {
    /// The call's function and key, if it has a key.
    pub job: Option<(Cow<'static, str>, String)>,
    /// The id of its own effect, once that is written down, and whether it has waited for that.
    pub own: Option<(u64, bool)>,
    /// Effects inside it that succeeded, which nobody outside has been told of yet.
    pub held: Vec<u64>,
    /// The calls inside it whose failures ended one of its attempts.
    pub causes: Vec<u64>,
    /// Its last failure was passed up from a call that is in review for it.
    pub is_reviewed_inside: bool,
    /// The calls inside it that ended in doubt.
    pub doubts: Vec<u64>,
}

pub(crate) fn add_causes(causes: &mut Vec<u64>, new: &[u64]) {
    causes.extend(new.iter().take(MOST_CAUSES.saturating_sub(causes.len())));
}

// A task that an attempt merely drives reports to a log that no call ends.
impl Drop for Books {
    fn drop(&mut self) {
        strike(mem::take(&mut self.held));
    }
}
