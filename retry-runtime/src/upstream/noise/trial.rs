//! A stretch of attempts that are sent in an unusual way, to see what their failures depend on.

use super::sample::SAMPLE;
use crate::upstream::caller::MINUTE;

/// A faster trial multiplies a pace that has sunk by this, so that a limit would refuse most of it.
pub(super) const FASTER: f64 = 2.5;
/// The attempts of a volley. Noise seldom fails two thirds of so many, and an empty bucket does.
pub(crate) const VOLLEY: u64 = SAMPLE as u64 / 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Slower,
    Faster,
    /// Attempts sent all at once.
    Volley(Question),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Question {
    /// Was there room when the pace was last cut?
    WrongCut,
    /// Was there room when a slower trial last failed?
    Noise,
    /// Does the service take a volley even after a rest?
    Burst,
}

#[derive(Clone, Copy)]
pub(super) struct Trial {
    pub kind: Kind,
    first: u64,
    last: u64,
    pub failures: f64,
    /// Their weight.
    refused: f64,
    pub share_before: f64,
    /// The rate to go on with if there is a limit.
    pub fallback: f64,
    pub is_running: bool,
}

impl Trial {
    /// It begins after the attempt `latest`.
    pub fn new(kind: Kind, latest: u64, share_before: f64, fallback: f64) -> Self {
        // Noise would cause half a sample of failures.
        let telling = (SAMPLE / 2.0 / share_before).max(SAMPLE);
        let length = match kind {
            // A pace that has sunk is not kept there for long: a minute, or ten seconds if faster.
            Kind::Slower => telling.min((fallback * MINUTE).max(SAMPLE / 4.0)) as u64,
            Kind::Faster => telling.min((fallback * SAMPLE).max(SAMPLE / 4.0)) as u64,
            Kind::Volley(_) => VOLLEY,
        };
        let (first, last) = (latest + 1, latest.saturating_add(length));
        let (failures, refused) = (0.0, 0.0);
        Self { kind, first, last, failures, refused, share_before, fallback, is_running: true }
    }

    /// Counts a failure if the attempt is one of its own, and says whether it is.
    pub fn count(&mut self, serial: u64, weight: f64) -> bool {
        let counts = (self.first..=self.last).contains(&serial);
        self.failures += f64::from(counts);
        self.refused += f64::from(counts) * weight;
        counts
    }

    pub const fn ended(self) -> Self {
        Self { is_running: false, ..self }
    }

    pub const fn is_ended_by(self, accepted: u64) -> bool {
        self.is_running && accepted > self.last
    }

    pub fn attempts_to(self, serial: u64) -> f64 {
        (serial.min(self.last) + 1 - self.first) as f64
    }

    /// Noise takes no notice of cost, but a limit refuses the heavy first.
    pub fn favours_the_light(self) -> bool {
        self.refused > self.failures * FASTER.sqrt()
    }
}
