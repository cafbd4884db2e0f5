//! Whether an upstream's recent calls all failed, so that `failover` passes it over.

use std::{
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use crate::time::Instant;

/// A run of bad requests is seldom this long. A lockout counts twice.
const FAILING: u32 = 5;
/// Set in the count once this spell's lockout has gone to review.
const REVIEWED: u32 = 1 << 31;
/// A probe is slow for its caller, so at most one call in this many is one, and at most one a second.
const CALLS_A_PROBE: u32 = 40;
const SHORTEST_GAP: Duration = Duration::from_secs(1);
/// With few calls, the gaps between probes double, within these bounds. The longer one grows for slow failures.
const QUIET_GAPS: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(30)];

const SLOWEST: Duration = Duration::from_secs(15);

pub(crate) struct Health {
    /// Calls that have failed since the last that did not.
    failed: AtomicU32,
    /// How long the latest failure took.
    took_ms: AtomicU32,
    spell: Mutex<Option<Spell>>,
}

struct Spell {
    since: Instant,
    last_probe: Instant,
    passed: u32,
}

impl Health {
    pub const fn new() -> Self {
        Self { failed: AtomicU32::new(0), took_ms: AtomicU32::new(0), spell: Mutex::new(None) }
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

    pub fn call_failed(&self, is_lockout: bool, took: Duration) {
        self.took_ms.store(took.min(SLOWEST).as_millis() as u32, Relaxed);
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

    /// Asked by each call that would be passed over. One that `is_idle` has nothing better to do.
    pub fn claim_probe(&self, now: Instant, is_idle: bool) -> bool {
        // So that a success ends the spell, even one that only a hold began.
        _ = self.failed.compare_exchange(0, 1, Relaxed, Relaxed);
        let mut spell = self.spell.lock().unwrap_or_else(PoisonError::into_inner);
        let spell = spell.get_or_insert(Spell { since: now, last_probe: now, passed: 0 });
        spell.passed = spell.passed.saturating_add(1);
        let longest = QUIET_GAPS[1]
            .max(Duration::from_millis(self.took_ms.load(Relaxed).into()) * CALLS_A_PROBE);
        let quiet_gap = spell.last_probe.duration_since(spell.since).clamp(QUIET_GAPS[0], longest);
        let gap = if is_idle || spell.passed >= CALLS_A_PROBE { SHORTEST_GAP } else { quiet_gap };
        let is_due = now.duration_since(spell.last_probe) >= gap;
        if is_due {
            (spell.last_probe, spell.passed) = (now, 0);
        }
        is_due
    }
}
