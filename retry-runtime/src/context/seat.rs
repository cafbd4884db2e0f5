//! What passes between `failover` and the calls inside one of its candidates.

use std::task::Waker;

/// A candidate's log has one. Such a log belongs to no call.
#[derive(Default)]
pub(crate) struct Seat {
    /// Another candidate could take over.
    pub has_successor: bool,
    /// A retried call has ended inside it, so its effect is known.
    pub has_call: bool,
    /// The latest call to end was cancelled, or failed as expected.
    pub is_answered: bool,
    /// An idempotent call may have applied, or some call is in doubt.
    pub may_have_applied: bool,
    /// With the number of effects that have begun only to wait.
    pub(super) aside: Option<(Aside, usize)>,
    pub(super) resumes: u64,
    pub(super) wakers: Vec<Waker>,
}

/// Why a call lets another candidate go first. The lesser reason is resumed sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Aside {
    /// It has a long wait ahead, which it can sit out beside those of others.
    Waiting,
    /// Its upstream's recent calls all failed.
    Failing,
}
