//! While the service accepts nothing, calls wait, and one at a time asks whether it is back.

/// So many failures in a row are no accident. Four workers reach it before one has spent three retries.
pub(super) const RUN: f64 = 7.0;
/// Probes are this share of the hold's age apart, so that little is lost after the service is back.
const PROBE_SHARE: f64 = 0.15;
pub(super) const SHORTEST_GAP: f64 = 0.1;
pub(super) const LONGEST_GAP: f64 = 10.0;

pub(super) struct Hold {
    pub since: f64,
    /// An acceptance of any later attempt ends the hold.
    pub first: u64,
    /// Later attempts than this are probes.
    last_unheld: u64,
    pub probes: u64,
    next_probe: f64,
    pub last_probe: f64,
    /// What the latest probe was asked to wait, or zero.
    pub hint: f64,
    /// Whether its latest failure was throttling.
    pub is_throttled: bool,
    /// The probes that are out, and the time by which a limit would have refused each.
    awaited: Vec<(u64, f64)>,
}

impl Hold {
    pub fn new(first: u64, latest: u64, since: f64, now: f64) -> Self {
        let (next_probe, last_probe) = (now + gap(now - since), now);
        Self {
            since,
            first,
            last_unheld: latest,
            probes: 0,
            next_probe,
            last_probe,
            hint: 0.0,
            is_throttled: false,
            awaited: Vec::new(),
        }
    }

    pub fn next_turn(&self) -> f64 {
        self.news_by().unwrap_or(self.next_probe)
    }

    /// When the hold will end, unless a probe that is out is refused.
    pub fn news_by(&self) -> Option<f64> {
        self.awaited.first().map(|(_, by)| *by)
    }

    /// No answer could bring the next turn forward from this.
    pub fn hinted_until(&self) -> f64 {
        if self.hint > 0.0 { self.next_probe } else { 0.0 }
    }

    /// With `lag`, the probe counts as accepted unless it is refused in that time.
    pub fn probe(&mut self, serial: u64, lag: Option<f64>, now: f64) {
        self.next_probe = self.next_probe.max(now + gap(now - self.since));
        (self.probes, self.last_probe) = (self.probes + 1, now);
        self.awaited.extend(lag.map(|lag| (serial, now + lag)));
    }

    pub const fn is_probe(&self, serial: u64) -> bool {
        serial > self.last_unheld
    }

    /// Leaves the time of the next probe to `failed`, unless a hint has set it.
    pub fn probe_sooner(&mut self, now: f64) {
        if self.hint == 0.0 {
            self.next_probe = now + SHORTEST_GAP;
        }
    }

    pub fn is_over(&self, now: f64) -> bool {
        self.news_by().is_some_and(|by| by <= now)
    }

    /// A probe that its own call cut off shows nothing.
    pub fn forget(&mut self, serial: u64) {
        self.awaited.retain(|(probe, _)| *probe != serial);
    }

    /// Notes a failure, and keeps the next probe back for at least `least`.
    pub fn failed(&mut self, serial: u64, hint: f64, least: f64, now: f64) {
        self.forget(serial);
        if self.is_probe(serial) {
            self.hint = hint;
            self.next_probe = self.next_probe.max(now + hint);
        }
        self.next_probe = self.next_probe.max(now + least.min(LONGEST_GAP));
    }
}

/// The time between probes of a service that has accepted nothing for `age`.
pub(super) fn gap(age: f64) -> f64 {
    (age * PROBE_SHARE).clamp(SHORTEST_GAP, LONGEST_GAP)
}
