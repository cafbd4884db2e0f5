//! When the next attempt may start, learned from refusals alone.
//!
//! A success can take far longer than a refusal, so an attempt counts as accepted until it is
//! refused. Times are in seconds, and rates in attempts a second.

mod drought;
mod noise;
mod rate;
mod window;

use super::caller::Sent;
use drought::Drought;
use noise::{Noise, Reading};
use rate::Rate;
use window::{CLOSURE, Window};

/// Timers fire late. A turn taken within this time of its due does not delay the next one.
const CATCH_UP: f64 = 0.004;
/// Wider gaps are never shortened, since a strict service refuses the short one. A known rate
/// loses a little by that. A learned one grows to make up for it, so it can start sooner.
const WIDE_GAP: f64 = 0.1;
const WIDE_LEARNED_GAP: f64 = 0.012;
/// A pace that holds no one back is dropped this long after the last refusal.
const CALM: f64 = 60.0;
/// So many refusals in a row mean that the service is closed, rather than a little slower.
const CLOSED_RUN: u32 = 12;
/// The longest wait for a probe's answer. A slower refusal says more of the caller than the service.
const LONGEST_LAG: f64 = 10.0;
/// The gap between probes of a closed service, and its share of a long closure.
const PROBE_GAP: f64 = 2.0;
const PROBE_SHARE: f64 = 0.15;
const LONGEST_PROBE_GAP: f64 = 12.0;

/// Lets one attempt through at a time, while the service is or may be closed.
#[derive(Clone, Copy)]
enum Gate {
    Open,
    /// The next attempt is a probe, and starts no sooner than this.
    Shut {
        until: f64,
    },
    /// A probe is out. Unless it is refused by then, the service has accepted it.
    Probing {
        serial: u64,
        until: f64,
    },
}

pub(super) struct Pace {
    max_rate: f64,
    /// `None` until the service throttles, and again once it is calm.
    learned: Option<Rate>,
    last_turn: f64,
    gate: Gate,
    calm_since: f64,
    /// How long a refusal takes to come back.
    lag: f64,
    serial: u64,
    drought: Option<Drought>,
    noise: Noise,
    window: Window,
}

impl Pace {
    pub(super) const fn new(max_rate: f64) -> Self {
        Self {
            max_rate,
            learned: None,
            last_turn: f64::NEG_INFINITY,
            gate: Gate::Open,
            calm_since: 0.0,
            lag: 0.0,
            serial: 0,
            drought: None,
            noise: Noise::new(),
            window: Window::new(),
        }
    }

    /// Infinite while there is no pace.
    pub(super) fn rate(&self) -> f64 {
        self.learned.as_ref().map_or(self.max_rate, Rate::get)
    }

    pub(super) fn next_turn(&self) -> f64 {
        match self.gate {
            Gate::Probing { until, .. } => self.earliest_turn().max(until),
            _ => self.earliest_turn(),
        }
    }

    /// The next turn if a probe that is out were answered now.
    pub(super) fn earliest_turn(&self) -> f64 {
        let due = self.last_turn + self.rate().recip();
        if let Gate::Shut { until } = self.gate { due.max(until) } else { due }
    }

    /// The serial of the latest attempt.
    pub(super) fn serial(&self) -> u64 {
        self.serial
    }

    /// Whether the service has refused everything for `patience`, with no attempt still out.
    pub(super) fn is_starved(&self, patience: f64) -> bool {
        self.drought.as_ref().is_some_and(|drought| drought.has_lasted(patience, self.serial))
    }

    pub(super) fn send(&mut self, waited: bool, now: f64) -> Sent {
        let gap = self.rate().recip();
        let due = self.last_turn + gap;
        let on_time = now - due <= CATCH_UP;
        let wide = if self.rate() < self.max_rate { WIDE_LEARNED_GAP } else { WIDE_GAP };
        self.last_turn = if on_time && gap < wide { due } else { now };
        self.serial += 1;
        self.noise.sent();

        if !waited && !on_time && self.is_calm(now) {
            let Self { max_rate, last_turn, serial, .. } = *self;
            *self = Self { last_turn, serial, calm_since: now, ..Self::new(max_rate) };
        } else if let Some(rate) = &mut self.learned {
            let gate = std::mem::replace(&mut self.gate, Gate::Open);
            if matches!(gate, Gate::Shut { .. }) || self.window.is_one_too_many(self.serial) {
                let lag = if self.lag > 0.0 { self.lag * 1.1 + CATCH_UP } else { LONGEST_LAG };
                self.gate = Gate::Probing { serial: self.serial, until: now + lag };
            } else if waited || on_time {
                rate.grow(self.lag, now);
            }
        }
        Sent { serial: self.serial, at: now }
    }

    /// Notes `count` attempts that were not throttled. `sent` is `None` for unpaced ones.
    pub(super) fn accepted(&mut self, sent: Option<Sent>, count: u32) {
        let reopened = self.window.accepted(sent.map(|sent| sent.serial), count);
        if let (Some(to), Some(rate)) = (reopened, &mut self.learned) {
            rate.reopen(to);
        }
        let Some(sent) = sent else { return };
        let ended = self.drought.take_if(|drought| drought.is_ended_by(sent)).is_some();
        if ended && matches!(self.gate, Gate::Shut { .. }) {
            self.gate = Gate::Open;
        }
        self.end_probe(sent);
    }

    /// Notes a refusal. `hint` is zero if it had none.
    pub(super) fn throttled(&mut self, sent: Option<Sent>, hint: f64, now: f64) {
        // Nothing is known of a long stretch in which no one asked.
        if self.is_calm(sent.map_or(now, |sent| sent.at)) {
            self.drought = None;
        }
        self.calm_since = self.calm_since.max(now + hint);
        let drought = self.drought.get_or_insert(Drought::new(sent, self.serial, now));
        drought.refused(sent, now);
        let (closed_for, run) = (drought.length(), drought.refusals());
        if let Some(sent) = sent {
            let lag = (now - sent.at).clamp(1e-6, LONGEST_LAG);
            self.lag = lag.max(self.lag * 0.8 + lag * 0.2);
            self.end_probe(sent);
        }

        let is_spent = sent.is_some_and(|sent| self.window.is_one_too_many(sent.serial));
        let is_closed = is_spent || run >= CLOSED_RUN;
        if is_spent || hint > CLOSURE || (closed_for > CLOSURE && run > 2) {
            self.window.closed(sent.map_or(self.serial, |sent| sent.serial), closed_for, is_spent);
            if is_closed {
                self.noise = Noise::new();
            }
        }

        let Some(rate) = &mut self.learned else {
            self.learned = Some(Rate::new(self.max_rate, self.serial, hint, now));
            (self.last_turn, self.noise) = (now, Noise::forgiving());
            return;
        };
        let Some(sent) = sent else { return };
        if hint > 0.0 {
            // A bucket refills during a hint, so pressing on would overshoot, and each try costs a wait.
            self.noise.stop_forgiving();
        }
        if hint <= CLOSURE {
            match self.noise.refused(sent, self.lag) {
                Reading::Limit => {}
                Reading::Noise => return rate.overlook(sent, hint),
                Reading::Suspect => return rate.search(),
            }
        }
        self.noise.stop_forgiving();
        let none_accepted = rate.refused(sent, self.serial, hint, self.lag, now);
        if hint > 0.0 && none_accepted {
            // The hint sets the gap, until it has been wrong for a long time.
            self.gate =
                Gate::Shut { until: now + (closed_for * PROBE_SHARE).min(LONGEST_PROBE_GAP) };
        } else if hint == 0.0 && (none_accepted || is_closed) {
            self.gate = Gate::Shut { until: now + self.probe_gap(closed_for) };
        }
    }

    fn is_calm(&self, at: f64) -> bool {
        at - self.calm_since > CALM.max(4.0 / self.rate())
    }

    fn end_probe(&mut self, answered: Sent) {
        if matches!(self.gate, Gate::Probing { serial, .. } if serial == answered.serial) {
            self.gate = Gate::Open;
        }
    }

    /// Doubles at first, then stays a small share of the time already lost.
    fn probe_gap(&self, closed_for: f64) -> f64 {
        let usual = closed_for.min((closed_for * PROBE_SHARE).max(PROBE_GAP));
        usual.max(self.window.likely_closed(closed_for) / 2.0).min(LONGEST_PROBE_GAP)
    }
}
