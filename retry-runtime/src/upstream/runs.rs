//! Failures in a row, in the order that their attempts were sent.
//!
//! A refusal comes back sooner than a success, so in order of arrival even a few failures make a row.

use std::collections::VecDeque;

/// Older runs are forgotten: a failure that would join one is too late to act on.
const KEPT: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Run {
    pub first: u64,
    pub last: u64,
    pub failures: u32,
    /// When its first failure came back.
    pub since: f64,
}

/// In order of serial. Between two of them lies an attempt that was accepted, or is still out.
pub(super) struct Runs(VecDeque<Run>);

impl Runs {
    pub const fn new() -> Self {
        Self(VecDeque::new())
    }

    /// Adds an attempt that was not accepted, and gives its run. One that is no failure only joins others.
    pub fn add(&mut self, serial: u64, is_failure: bool, now: f64) -> Run {
        let mut run = Run { first: serial, last: serial, failures: is_failure.into(), since: now };
        let mut at = self.0.partition_point(|other| other.last + 1 < serial);
        while let Some(other) = self.0.get(at).copied().filter(|other| other.first <= serial + 1) {
            self.0.remove(at);
            run = Run {
                first: run.first.min(other.first),
                last: run.last.max(other.last),
                failures: run.failures.saturating_add(other.failures),
                since: run.since.min(other.since),
            };
        }
        if self.0.len() == KEPT && at > 0 {
            self.0.pop_front();
            at -= 1;
        }
        self.0.insert(at, run);
        self.0.truncate(KEPT);
        run
    }

    pub fn latest(&self) -> Option<Run> {
        self.0.back().copied()
    }

    /// The share that failed of the attempts shortly before `run`.
    pub fn share_before(&self, run: Run) -> f64 {
        let earlier = self.0.iter().take_while(|other| other.last < run.first);
        let recent = earlier.filter(|other| other.first + KEPT as u64 >= run.first);
        let failures: f64 = recent.map(|other| f64::from(other.failures)).sum();
        failures / (KEPT as f64).min(run.first as f64)
    }
}
