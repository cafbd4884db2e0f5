//! What passes between `failover` and the calls inside one of its candidates.

use std::task::Waker;

use crate::record::Record;

/// A candidate's log has one. Such a log belongs to no call.
#[derive(Default)]
pub(crate) struct Seat {
    /// Another candidate could take over.
    pub has_successor: bool,
    /// Another is waiting, and will attempt when it can.
    pub has_waiting_rival: bool,
    /// A retried call has ended in the latest poll, so no request of unknown effect has come since.
    pub has_call: bool,
    /// The latest call to end was cancelled, or failed as expected.
    pub is_answered: bool,
    /// An idempotent call or an undeclared request may have applied, or some call is in doubt.
    pub may_have_applied: bool,
    /// The failures that need review after all if no other candidate takes over.
    pub waived: Vec<Record>,
    /// With the number of effects that have begun only to wait.
    pub(super) aside: Option<(Aside, usize)>,
    pub(super) resumes: u64,
    pub(super) wakers: Vec<Waker>,
}

/// Why a call lets another candidate go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aside {
    /// It has a long wait ahead, which it can sit out beside those of others.
    Waiting,
    /// Its upstream's recent calls all failed.
    Failing,
}
