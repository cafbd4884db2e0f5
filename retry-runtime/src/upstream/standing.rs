//! One call's history with an upstream, which tells a bad request from a busy service.
//!
//! A request can be throttled every time while others succeed, say for its size. It must neither
//! slow the others nor go on for ever.

use std::time::Duration;

/// Bad luck seldom lasts this many strikes. After them a call waits alone, longer each time.
const SINGLED_OUT: u32 = 4;
/// A call gives up when its lone waits exceed its patience, and it has at least this many strikes.
const FEWEST_STRIKES: u32 = 10;
/// The lone waits grow by this share of its patience, and so add up to it at the 20th strike.
const STEP: u32 = 135;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Standing {
    /// Refusals between which the service accepted something else.
    strikes: u32,
    accepted_before: u32,
    /// The wait before the call rejoins the line.
    pub(crate) rest: Duration,
    rested: Duration,
}

impl Standing {
    /// Notes a refusal, given the count of attempts ever accepted. True if this call is to blame.
    pub(super) fn throttled(&mut self, accepted: u32, hint: Duration, patience: Duration) -> bool {
        let others_got_through = std::mem::replace(&mut self.accepted_before, accepted) != accepted;
        self.strikes = self.strikes.saturating_add(others_got_through.into());
        let is_to_blame = others_got_through && self.strikes > SINGLED_OUT;
        if is_to_blame {
            let patience = patience.min(Duration::from_secs(3600));
            self.rest = (patience / STEP).saturating_mul(self.strikes - SINGLED_OUT).max(hint);
            self.rested = self.rested.saturating_add(self.rest);
        }
        is_to_blame
    }

    pub(super) fn is_hopeless(&self, patience: Duration) -> bool {
        self.strikes >= FEWEST_STRIKES && self.rested.saturating_sub(self.rest) >= patience
    }
}
