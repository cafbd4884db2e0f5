//! One call's history with an upstream, which tells a bad request from a busy service.
//!
//! A request can be refused every time while others succeed, say for its size. It must neither slow
//! the others nor go on for ever.

use std::time::Duration;

/// Bad luck seldom lasts this many strikes. After them a throttled call waits alone.
const SINGLED_OUT: u32 = 4;
/// Its lone waits grow evenly, and this many of them add up to its patience.
const LONE_WAITS: u32 = 16;

/// The latest attempts that the service accepted, by serial.
#[derive(Clone, Copy, Default)]
pub(super) struct Accepted {
    pub first_attempt: u64,
    pub retry: u64,
}

impl Accepted {
    pub fn latest(self) -> u64 {
        self.first_attempt.max(self.retry)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Standing {
    /// When the call first failed or had to wait.
    pub(super) since: Option<f64>,
    /// The serial of its latest failure, and of the latest attempt of any call at that time.
    pub(super) failed: Option<(u64, u64)>,
    /// Failures before which the service accepted something that was sent since the last.
    strikes: u32,
    /// The service's trouble explains the latest failure, so it spends none of the call's retries.
    pub is_excused: bool,
    /// The line will space the retry, so it needs no backoff.
    pub is_paced: bool,
    /// The wait before the call rejoins the line.
    pub rest: Duration,
}

impl Standing {
    /// Notes a failure, and says whether it tells only of this call.
    pub(super) fn fail(&mut self, serial: u64, latest: u64, accepted: Accepted) -> bool {
        let Some((_, mark)) = self.failed.replace((serial, latest)) else { return false };
        let others_got_through = accepted.latest() > mark;
        self.strikes = self.strikes.saturating_add(others_got_through.into());
        // A limit takes no notice of who has failed before, so it lets some retries through too.
        others_got_through && (accepted.retry <= mark || self.is_singled_out())
    }

    /// How much is known against the call. The least suspect makes the best probe.
    pub(super) fn suspicion(&self) -> u32 {
        self.strikes.saturating_add(self.failed.is_some().into())
    }

    pub(super) fn lone_wait(&self, patience: Duration) -> Duration {
        let step = patience.min(Duration::from_secs(3600)) / (LONE_WAITS * (LONE_WAITS + 1) / 2);
        step.saturating_mul(self.strikes.saturating_sub(SINGLED_OUT))
    }

    pub(super) const fn is_singled_out(&self) -> bool {
        self.strikes > SINGLED_OUT
    }

    pub(super) const fn is_hopeless(&self) -> bool {
        self.strikes > SINGLED_OUT + LONE_WAITS
    }
}
