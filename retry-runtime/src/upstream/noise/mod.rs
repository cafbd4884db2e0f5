//! Tells a limit from failures that come at any rate, by changing the rate and counting them again.

mod burst;
mod sample;
mod trial;
mod verdict;

use super::caller::MINUTE;
use burst::Burst;
pub(super) use sample::SAMPLE;
use sample::Sample;
pub(super) use trial::VOLLEY;
use trial::{FASTER, Kind, Question, Trial};

/// The least length of a sample, so that one burst does not pass for a rate.
const SHORTEST_SAMPLE: f64 = 0.5;
/// A share of failures that costs too little to start a pace for.
const TRIVIAL: f64 = 0.003;
/// From this share on, a call can use up its retries by bad luck alone.
const LOUD: f64 = 0.03;
/// A slower trial keeps this far under the rate that was accepted, so that no limit would refuse it.
pub(super) const SLOWER: f64 = 0.9;

/// What the pace should do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Change {
    Ignore,
    /// The failure is a sign of the limit.
    Cut,
    /// Keep to this rate, as a trial or after one.
    Set(f64),
    /// Let a few attempts go at once, after leaving this many turns unused.
    Volley(f64),
    /// Look for the limit from below.
    Search,
    /// There is no limit in sight.
    Unpace,
}

pub(super) struct Noise {
    /// The share of attempts that fail at any rate, when that was learned, and the failures since.
    share: f64,
    learned_at: f64,
    failures: f64,
    /// The rate that was accepted before the latest slower trial.
    tried_at: f64,
    /// Failures that noise can still explain, as of the attempt `allowed_to`.
    allowance: f64,
    allowed_to: u64,
    /// A first search goes on past a stray failure, since noise cannot be measured at its low rates.
    is_searching: bool,
    /// Whether the pace is older than the trial, rather than begun for it.
    was_paced: bool,
    sample: Option<Sample>,
    trial: Option<Trial>,
    burst: Burst,
    /// The highest rate accepted since the last trial, and the failures since it was.
    peak: f64,
    descent: Option<Sample>,
    /// The cuts since the last trial, and how many earn another.
    cuts: f64,
    cuts_for_trial: f64,
}

impl Noise {
    pub const fn new() -> Self {
        Self {
            share: 0.0,
            learned_at: 0.0,
            failures: 0.0,
            tried_at: f64::INFINITY,
            allowance: 0.0,
            allowed_to: 0,
            is_searching: false,
            was_paced: false,
            sample: None,
            trial: None,
            burst: Burst::Unknown,
            peak: 0.0,
            descent: None,
            cuts: 0.0,
            cuts_for_trial: SAMPLE / 2.0,
        }
    }

    /// Whether the pace is finding out how fast it may go.
    pub fn is_exploring(&self) -> bool {
        self.is_searching || self.is_on_trial()
    }

    pub fn is_on_trial(&self) -> bool {
        self.trial.is_some_and(|trial| trial.is_running)
    }

    /// At a low rate a slower trial takes minutes, so the pace grows on if a volley can judge its failures.
    pub fn fixes_rate(&self) -> bool {
        self.trial.is_some_and(|trial| {
            trial.is_running && (self.burst.is_refused() || trial.kind != Kind::Slower)
        })
    }

    /// Whether enough attempts fail that one more says nothing of its call.
    pub fn is_loud(&self) -> bool {
        let is_loud = |sample: Sample| sample.failures >= SAMPLE / 4.0 && sample.share() > LOUD;
        self.share > LOUD || self.is_on_trial() || self.sample.is_some_and(is_loud)
    }

    /// A pace has begun, after the attempt `latest`, without a measure of the rate.
    pub fn search(&mut self, latest: u64) {
        let Self { share, learned_at, tried_at, burst, .. } = *self;
        *self = Self { share, learned_at, tried_at, burst, ..Self::new() };
        (self.is_searching, self.allowance, self.allowed_to) = (true, 1.0, latest);
    }

    /// Notes a failure that tells only of its own call.
    pub fn set_aside(&mut self, weight: f64) {
        self.sample.iter_mut().for_each(|sample| sample.refused += weight);
    }

    /// Takes a failure while there is no pace. Attempts up to `latest` have started.
    pub fn failed_unpaced(
        &mut self,
        serial: u64,
        latest: u64,
        weight: f64,
        is_throttled: bool,
        now: f64,
    ) -> Change {
        if self.is_stale(now) {
            self.learn(0.0, now);
        }
        let sample = self.count(serial, weight, now);
        let (share, usual) = (sample.share(), tolerated(self.share).max(TRIVIAL));
        if sample.failures >= SAMPLE && is_throttled && share > f64::midpoint(usual, 1.0) {
            return Change::Search;
        } else if sample.failures < SAMPLE || now - sample.since < SHORTEST_SAMPLE {
            return Change::Ignore;
        }
        self.sample = None;
        // A trial this slow holds calls up for long. Only throttling of one in five is worth that.
        if now - sample.since > MINUTE && !(is_throttled && share > 0.2) {
            return Change::Ignore;
        } else if share <= usual || share <= LOUD && sample.clumped < SAMPLE / 4.0 {
            if share <= LOUD || tolerated(share) < self.share {
                self.learn(share, now);
            }
            return Change::Ignore;
        }
        let accepted = (sample.attempts() - sample.refused).max(1.0) / (now - sample.since);
        self.was_paced = false;
        self.try_slower(latest, share, accepted)
    }

    pub fn failed_paced(&mut self, serial: u64, latest: u64, weight: f64, now: f64) -> Change {
        let in_trial = self.trial.as_mut().and_then(|it| it.count(serial, weight).then_some(*it));
        if let Some(volley @ Trial { kind: Kind::Volley(question), .. }) = in_trial {
            return self.failed_in_volley(volley, question, latest, now);
        }
        self.count(serial, 1.0, now);
        self.descent.iter_mut().for_each(|descent| descent.add(serial, 1.0));
        if let Some(advice) = in_trial.and_then(|it| self.failed_in_trial(it, serial, latest, now))
        {
            return advice;
        } else if self.is_on_trial() {
            return Change::Ignore;
        }
        let (share, most) = match self.is_searching && self.share <= LOUD {
            true => (2.0 * LOUD, 2.0),
            false => (self.share, SAMPLE / 4.0),
        };
        let earned = serial.saturating_sub(self.allowed_to) as f64 * tolerated(share);
        self.allowance = (self.allowance + earned).min(most);
        self.allowed_to = self.allowed_to.max(serial);
        if self.allowance < 1.0 {
            self.is_searching = false;
            return Change::Cut;
        }
        self.allowance -= 1.0;
        Change::Ignore
    }

    /// Notes that the pace was cut to `rate`, from one at which `accepted` got through.
    pub fn cut(&mut self, serial: u64, latest: u64, accepted: f64, rate: f64, now: f64) -> Change {
        self.was_paced = true;
        // With no volley to say otherwise, a process that others starved may have learned them as noise.
        let is_unconfirmed = self.burst.is_refused() && self.share > LOUD;
        let surely_accepted = rate * (1.0 - tolerated(self.share));
        if self.is_stale(now) || is_unconfirmed && surely_accepted > self.tried_at * FASTER {
            return self.try_slower(latest, self.share, surely_accepted);
        } else if accepted > self.peak || self.descent.is_none() {
            (self.peak, self.descent) = (accepted.max(self.peak), Some(Sample::new(serial, now)));
        }
        self.cuts += 1.0;
        let has_sunk =
            |descent: &Sample| rate * FASTER < self.peak && descent.failures >= SAMPLE / 8.0;
        let is_stuck =
            |sample: &Sample| self.cuts >= self.cuts_for_trial && sample.share() > TRIVIAL;
        let Some(sample) = self.descent.filter(has_sunk).or(self.sample.filter(is_stuck)) else {
            return Change::Ignore;
        };
        if self.burst.is_refused() {
            return self.try_faster(latest, sample.share(), rate);
        }
        // If the volley is refused, a shorter fall will earn the next.
        self.peak = self.peak.min(rate * FASTER.sqrt());
        (self.descent, self.cuts) = (None, 0.0);
        self.try_volley(Question::WrongCut, latest, sample.share(), rate)
    }

    /// Noise ends too, and must not hide a limit for ever.
    fn is_stale(&self, now: f64) -> bool {
        // What no volley has confirmed may be starving another process, whose patience is two minutes.
        let enough = if self.burst.is_refused() { SAMPLE } else { SAMPLE * SAMPLE };
        self.share > TRIVIAL && now - self.learned_at > MINUTE && self.failures > enough
    }

    fn count(&mut self, serial: u64, weight: f64, now: f64) -> Sample {
        self.failures += 1.0;
        let sample = self.sample.get_or_insert(Sample::new(serial, now));
        sample.add(serial, weight);
        *sample
    }

    fn learn(&mut self, share: f64, now: f64) {
        (self.share, self.learned_at, self.failures, self.sample) = (share, now, 0.0, None);
        self.allowance = if share > 0.0 { SAMPLE / 4.0 } else { 0.0 };
    }
}

/// The share of failures that noise may reach by chance: that of two draws.
fn tolerated(share: f64) -> f64 {
    1.0 - (1.0 - share).powi(2)
}
