//! Refusals that come at any rate, as from a service that sheds a share of everyone's load.
//!
//! Slowing down for those would never end. Under a real limit the accepted rate holds steady as
//! the pace falls. When it falls too, a trial overlooks the usual share of refusals, for as long
//! as that gets more accepted.

use crate::upstream::caller::Sent;

/// The refusals in a sample, and the most that may be overlooked in a row.
const SAMPLE: u32 = 8;
/// A trial starts when the accepted rate falls to this share of its best.
const COLLAPSE: f64 = 0.4;
/// A trial goes on while the accepted rate is this many times what it was.
const GAIN: f64 = 2.2;
/// Noise ends too, and a real limit should not be pressed on for ever.
const LONGEST_TRIAL: f64 = 60.0;
/// A larger share of refusals is never taken for noise.
const NOISIEST: f64 = 0.7;

pub(super) enum Reading {
    Limit,
    /// A trial starts: speed up.
    Suspect,
    Noise,
}

pub(super) struct Noise {
    sample: Option<Sample>,
    best_rate: f64,
    trial: Option<Trial>,
}

struct Sample {
    since: f64,
    serial: u64,
    refusals: u32,
}

struct Trial {
    rate_before: f64,
    /// Each attempt adds `share` to the refusals that may be overlooked.
    share: f64,
    allowance: f64,
    most: f64,
    until: f64,
}

impl Noise {
    pub(super) const fn new() -> Self {
        Self { sample: None, best_rate: 0.0, trial: None }
    }

    /// For the first search, which a stray refusal should not end.
    pub(super) const fn forgiving() -> Self {
        let trial = Trial {
            rate_before: f64::INFINITY,
            share: 0.15,
            allowance: 1.0,
            most: 2.0,
            until: f64::INFINITY,
        };
        Self { trial: Some(trial), ..Self::new() }
    }

    /// The rate was cut, so the first search is over.
    pub(super) fn stop_forgiving(&mut self) {
        self.trial.take_if(|trial| trial.until.is_infinite());
    }

    pub(super) fn sent(&mut self) {
        if let Some(trial) = &mut self.trial {
            trial.allowance = (trial.allowance + trial.share).min(trial.most);
        }
    }

    pub(super) fn refused(&mut self, sent: Sent, lag: f64) -> Reading {
        if let Some((rate, share)) = self.measure(sent, lag) {
            if self.trial.take_if(|trial| rate < trial.rate_before * GAIN).is_some() {
                self.best_rate = 0.0;
            } else if self.trial.is_none() && rate < self.best_rate * COLLAPSE && share < NOISIEST {
                let share = share + (1.0 - share) * 0.3;
                self.trial = Some(Trial {
                    rate_before: rate,
                    share,
                    allowance: SAMPLE.into(),
                    most: SAMPLE.into(),
                    until: sent.at + LONGEST_TRIAL,
                });
                self.best_rate = 0.0;
                return Reading::Suspect;
            }
            self.best_rate = self.best_rate.max(rate);
        }
        self.trial.take_if(|trial| sent.at > trial.until);
        self.trial.as_mut().filter(|trial| trial.allowance >= 1.0).map_or(Reading::Limit, |trial| {
            trial.allowance -= 1.0;
            Reading::Noise
        })
    }

    /// The accepted rate and the share refused, each time a sample is complete.
    fn measure(&mut self, sent: Sent, lag: f64) -> Option<(f64, f64)> {
        let Sent { serial, at: now } = sent;
        let fresh = Sample { since: now, serial, refusals: 0 };
        let Some(sample) = &mut self.sample else {
            self.sample = Some(fresh);
            return None;
        };
        sample.refusals = sample.refusals.saturating_add(1);
        if sample.refusals < SAMPLE || now - sample.since < 0.5 + 2.0 * lag {
            return None;
        }
        let sample = std::mem::replace(sample, fresh);
        let (sent, refused) =
            ((serial.saturating_sub(sample.serial).max(1)) as f64, f64::from(sample.refusals));
        Some(((sent - refused).max(0.0) / (now - sample.since), refused / sent))
    }
}
