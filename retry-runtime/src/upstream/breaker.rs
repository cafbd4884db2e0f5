//! Stops calls to a service that keeps failing, and probes it now and then.

use std::time::Duration;

use super::caller::ROUNDING;

pub(super) struct Breaker {
    /// The failures in a row that open it, and the cool-down. `None` never opens.
    settings: Option<(u32, Duration)>,
    failures: u32,
    open: Option<Open>,
}

struct Open {
    /// Each probe moves this on, so one that never reports holds nothing up.
    next_probe: f64,
    /// The serials of the first and the latest probe.
    probes: Option<(u64, u64)>,
}

impl Breaker {
    pub(super) const fn new(settings: Option<(u32, Duration)>) -> Self {
        Self { settings, failures: 0, open: None }
    }

    pub(super) const fn is_on(&self) -> bool {
        self.settings.is_some()
    }

    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub(super) fn refuses(&self, now: f64) -> bool {
        self.open.as_ref().is_some_and(|open| now + ROUNDING < open.next_probe)
    }

    pub(super) fn sent(&mut self, serial: u64, now: f64) {
        if let (Some(open), Some((_, cool_down))) = (&mut self.open, self.settings) {
            open.next_probe = now + cool_down.as_secs_f64();
            open.probes = Some((open.probes.map_or(serial, |(first, _)| first), serial));
        }
    }

    /// A straggler from before the breaker opened does not close it.
    pub(super) fn succeeded(&mut self, serial: Option<u64>) {
        self.failures = 0;
        self.open.take_if(|open| open.probes.is_some_and(|(first, _)| serial >= Some(first)));
    }

    pub(super) fn failed(&mut self, serial: u64, now: f64) {
        let Some((threshold, cool_down)) = self.settings else { return };
        let next_probe = now + cool_down.as_secs_f64();
        self.failures = self.failures.saturating_add(1);
        if let Some(open) = self.probed_by(serial) {
            open.next_probe = next_probe;
        } else if self.open.is_none() && self.failures >= threshold {
            self.open = Some(Open { next_probe, probes: None });
        }
    }

    /// An attempt ended without showing the service's health. If it was the probe, another may go.
    pub(super) fn learned_nothing(&mut self, serial: u64, now: f64) {
        if let Some(open) = self.probed_by(serial) {
            open.next_probe = now;
        }
    }

    /// A breaker stopped a call inside the attempt. If that was this breaker, no probe could ever
    /// reach the service. So calls go through, and the next failure opens it again.
    pub(super) fn blocked(&mut self, serial: u64) {
        if self.probed_by(serial).is_some() {
            (self.open, self.failures) = (None, u32::MAX);
        }
    }

    fn probed_by(&mut self, serial: u64) -> Option<&mut Open> {
        self.open.as_mut().filter(|open| open.probes.is_some_and(|(_, last)| serial == last))
    }
}
