//! Whether an upstream's recent calls all failed, so that `failover` passes it over.

use std::{
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// A run of bad requests is seldom this long. A lockout counts twice.
const FAILING: u32 = 5;
/// Set in the count once this spell's lockout has gone to review.
const REVIEWED: u32 = 1 << 31;
/// A probe is slow for its caller, so at most one call in this many is one, and at most one a second.
const CALLS_A_PROBE: u32 = 40;
const SHORTEST_GAP: Duration = Duration::from_secs(1);
/// With few calls, probes are half the spell's age apart, within these bounds.
const QUIET_GAPS: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(30)];

pub(crate) struct Health {
    /// Calls that have failed since the last that did not.
    failed: AtomicU32,
    spell: Mutex<Option<Spell>>,
}

struct Spell {
    since: Instant,
    last_probe: Instant,
    passed: u32,
}

impl Health {
    pub const fn new() -> Self {
        Self { failed: AtomicU32::new(0), spell: Mutex::new(None) }
    }

    #[inline]
    pub fn answered(&self) {
        if self.failed.load(Relaxed) != 0 {
            self.recover();
        }
    }

    #[cold]
    fn recover(&self) {
        self.failed.store(0, Relaxed);
        *self.spell.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    pub fn call_failed(&self, is_lockout: bool) {
        if !self.is_failing() {
            self.failed.fetch_add(1 + u32::from(is_lockout), Relaxed);
        }
    }

    #[inline]
    pub fn is_failing(&self) -> bool {
        self.failed.load(Relaxed) & !REVIEWED >= FAILING
    }

    /// True once for each spell.
    pub fn claim_review(&self) -> bool {
        self.failed.fetch_or(REVIEWED, Relaxed) & REVIEWED == 0
    }

    /// Asked by each call that would be passed over.
    pub fn claim_probe(&self, now: Instant) -> bool {
        // So that a success ends the spell, even one that only a hold began.
        _ = self.failed.compare_exchange(0, 1, Relaxed, Relaxed);
        let mut spell = self.spell.lock().unwrap_or_else(PoisonError::into_inner);
        let spell = spell.get_or_insert(Spell { since: now, last_probe: now, passed: 0 });
        spell.passed = spell.passed.saturating_add(1);
        let quiet_gap =
            (spell.last_probe.duration_since(spell.since) / 2).clamp(QUIET_GAPS[0], QUIET_GAPS[1]);
        let gap = if spell.passed >= CALLS_A_PROBE { SHORTEST_GAP } else { quiet_gap };
        let is_due = now.duration_since(spell.last_probe) >= gap;
        if is_due {
            (spell.last_probe, spell.passed) = (now, 0);
        }
        is_due
    }
}
