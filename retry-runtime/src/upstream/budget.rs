//! How many retries the service's recent successes have earned.

use super::caller::{MINUTE, ROUNDING};

/// How many successes count as recent. Healthy calls read no clock, so this is a count.
const MEMORY: u32 = 1000;

/// Seconds between renewals of the reserve.
const RENEWAL: f64 = 10.0;

pub(super) struct Budget {
    share: f64,
    earned: f64,
    full_reserve: u32,
    reserve: u32,
    renewed_at: f64,
    asked_at: f64,
    succeeded_since_renewal: bool,
    /// The lull that renews the reserve with no success. It doubles, so a long outage gets few.
    lull: f64,
}

impl Budget {
    pub(super) const fn new(share: f64, reserve: u32) -> Self {
        Self {
            share,
            earned: 0.0,
            full_reserve: reserve,
            reserve,
            renewed_at: 0.0,
            asked_at: 0.0,
            succeeded_since_renewal: false,
            lull: RENEWAL,
        }
    }

    pub(super) fn credit(&mut self, successes: u32) {
        let most = (self.share * f64::from(MEMORY)).max(1.0);
        self.earned = (self.earned + self.share * f64::from(successes)).min(most);
        self.succeeded_since_renewal = true;
        self.lull = RENEWAL;
    }

    /// Takes one retry, if there is one.
    pub(super) fn spend(&mut self, now: f64) -> bool {
        self.renew(now);
        self.asked_at = now;
        if self.earned >= 1.0 {
            self.earned -= 1.0;
        } else if self.reserve > 0 {
            self.reserve -= 1;
        } else {
            return false;
        }
        true
    }

    pub(super) fn retries_left(&self) -> f64 {
        self.earned.floor() + f64::from(self.reserve)
    }

    fn renew(&mut self, now: f64) {
        if self.succeeded_since_renewal {
            if now + ROUNDING - self.renewed_at < RENEWAL {
                return;
            }
        } else if now + ROUNDING - self.asked_at >= self.lull {
            self.lull = (self.lull * 2.0).min(MINUTE * MINUTE);
        } else {
            return;
        }
        self.reserve = self.full_reserve;
        self.renewed_at = now;
        self.succeeded_since_renewal = false;
    }
}
