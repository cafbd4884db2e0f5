//! Tells a limit from failures that come at any rate, by changing the rate and counting them again.

use super::caller::MINUTE;

/// The failures in a measure of their share, which is then good to about a fifth. Smaller counts that
/// serve for a first impression are parts of it.
pub(super) const SAMPLE: f64 = 24.0;
/// The least length of a sample, so that one burst does not pass for a rate.
const SHORTEST_SAMPLE: f64 = 0.5;
/// A share of failures that costs too little to start a pace for.
const TRIVIAL: f64 = 0.003;
/// From this share on, a call can use up its retries by bad luck alone.
const LOUD: f64 = 0.03;
/// A slower trial keeps this far under the rate that was accepted, so that no limit would refuse it.
pub(super) const SLOWER: f64 = 0.9;
/// A faster trial multiplies a pace that has sunk by this, so that a limit would refuse most of it.
const FASTER: f64 = 2.5;

/// What the pace should do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Change {
    Ignore,
    /// The failure is a sign of the limit.
    Cut,
    /// Keep to this rate, as a trial or after one.
    Set(f64),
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
    sample: Option<Sample>,
    trial: Option<Trial>,
    /// The highest rate accepted since the last trial, and the failures since it was.
    peak: f64,
    descent: Option<Sample>,
    /// The cuts since the last trial, and how many earn another.
    cuts: f64,
    cuts_for_trial: f64,
}

#[derive(Clone, Copy)]
struct Sample {
    since: f64,
    first: u64,
    last: u64,
    failures: f64,
    /// The weight of all that was refused, for its own fault or not.
    refused: f64,
    /// Failures that came hard on the one before, as a limit's do.
    clumped: f64,
}

/// A stretch of attempts in which noise would cause half a sample of failures.
#[derive(Clone, Copy)]
struct Trial {
    first: u64,
    last: u64,
    failures: f64,
    /// Their weight.
    refused: f64,
    share_before: f64,
    /// The rate to go on with if there is a limit.
    fallback: f64,
    is_faster: bool,
    is_running: bool,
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
            sample: None,
            trial: None,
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

    /// Whether enough attempts fail that one more says nothing of its call.
    pub fn is_loud(&self) -> bool {
        let is_loud = |sample: Sample| sample.failures >= SAMPLE / 4.0 && sample.share() > LOUD;
        self.share > LOUD || self.is_on_trial() || self.sample.is_some_and(is_loud)
    }

    /// A pace has begun, after the attempt `latest`, without a measure of the rate.
    pub fn search(&mut self, latest: u64) {
        let Self { share, learned_at, tried_at, .. } = *self;
        *self = Self { share, learned_at, tried_at, ..Self::new() };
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
        self.try_slower(latest, share, accepted)
    }

    pub fn failed_paced(&mut self, serial: u64, weight: f64, now: f64) -> Change {
        self.count(serial, 1.0, now);
        self.descent.iter_mut().for_each(|descent| descent.add(serial, 1.0));
        if let Some(advice) = self.failed_in_trial(serial, weight, now) {
            return advice;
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
        // A process that others have starved sees noise, which it must not overlook once it has the limit.
        let surely_accepted = rate * (1.0 - tolerated(self.share));
        if self.is_stale(now) || self.share > LOUD && surely_accepted > self.tried_at * FASTER {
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
        self.begin_trial(latest, sample.share(), rate, true);
        Change::Set(rate * FASTER)
    }

    pub fn accepted(&mut self, serial: u64, latest: u64, now: f64) -> Change {
        let Some(trial) = self.trial.filter(|trial| trial.is_running && serial > trial.last) else {
            return Change::Ignore;
        };
        let share = trial.failures / (trial.last - trial.first) as f64;
        if !trial.is_faster {
            self.learn(share, now);
            self.cuts_for_trial *= 2.0;
            // Failures that take longer than successes, as timeouts do, can still overturn it.
            self.trial = Some(Trial { is_running: false, ..trial });
            // Any failure shows some noise, so the limit may be higher than it seemed.
            self.is_searching = trial.failures > 0.0;
            if self.is_searching { Change::Search } else { Change::Set(trial.fallback) }
        } else if share <= LOUD {
            (self.trial, self.is_searching) = (None, true);
            Change::Search
        } else if trial.favours_the_light() {
            self.cuts_for_trial *= 2.0;
            self.interrupt()
        } else {
            self.try_slower(latest, share, trial.fallback * FASTER * (1.0 - share))
        }
    }

    /// Only this can show noise, since nothing else tells it from a limit that is a little higher.
    fn try_slower(&mut self, latest: u64, share: f64, accepted: f64) -> Change {
        self.begin_trial(latest, share, accepted, false);
        self.tried_at = accepted;
        // The more that failed, the less exact the measure, and the shorter the trial.
        Change::Set(accepted * SLOWER * (1.0 - share).max(FASTER.recip()))
    }

    /// Calls off a slower trial, and guesses its result: a limit that matters fails most attempts.
    pub fn call_off(&mut self) -> Change {
        let Some(trial) = self.trial.take_if(|it| it.is_running && !it.is_faster) else {
            return Change::Ignore;
        };
        self.sample = None;
        if trial.share_before < 2.0 / 3.0 { Change::Unpace } else { Change::Set(trial.fallback) }
    }

    /// The service has closed, so a trial can show nothing.
    pub fn interrupt(&mut self) -> Change {
        (self.sample, self.descent) = (None, None);
        let trial = self.trial.take().filter(|trial| trial.is_running);
        trial.map_or(Change::Ignore, |trial| Change::Set(trial.fallback))
    }

    /// Noise ends too, and must not hide a limit for ever.
    fn is_stale(&self, now: f64) -> bool {
        self.share > TRIVIAL && now - self.learned_at > MINUTE && self.failures > SAMPLE * SAMPLE
    }

    fn count(&mut self, serial: u64, weight: f64, now: f64) -> Sample {
        self.failures += 1.0;
        let sample = self.sample.get_or_insert(Sample::new(serial, now));
        sample.add(serial, weight);
        *sample
    }

    fn failed_in_trial(&mut self, serial: u64, weight: f64, now: f64) -> Option<Change> {
        let trial = self.trial.as_mut()?;
        let counts = (trial.first..=trial.last).contains(&serial);
        trial.failures += f64::from(counts);
        trial.refused += f64::from(counts) * weight;
        let Trial { failures, share_before, is_faster, is_running, first, .. } = *trial;
        // A limit would refuse none, so it takes more only if there is noise beside it.
        let enough = if self.share > TRIVIAL { SAMPLE / 4.0 } else { SAMPLE / 8.0 };
        if counts && !is_faster && failures >= enough && !trial.favours_the_light() {
            let share = failures / (serial + 1 - first) as f64;
            self.trial = None;
            self.learn(if tolerated(share) < share_before { share } else { share_before }, now);
            return Some(Change::Unpace);
        }
        // Under a limit, hardly more gets through than before.
        let most = tolerated(share_before).min(1.0 - (1.0 - share_before) / FASTER.sqrt());
        if counts && is_faster && failures > most * (serial - first) as f64 + SAMPLE / 8.0 {
            self.cuts_for_trial *= 2.0;
            return Some(self.interrupt());
        }
        is_running.then_some(Change::Ignore)
    }

    fn begin_trial(&mut self, latest: u64, share_before: f64, fallback: f64, is_faster: bool) {
        let (first, length) = (latest + 1, (SAMPLE / 2.0 / share_before).max(SAMPLE) as u64);
        (self.peak, self.descent, self.cuts) = (0.0, None, 0.0);
        let (last, failures, is_running) = (first.saturating_add(length), 0.0, true);
        self.trial = Some(Trial {
            first,
            last,
            failures,
            refused: 0.0,
            share_before,
            fallback,
            is_faster,
            is_running,
        });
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

impl Trial {
    /// Noise takes no notice of cost, but a limit refuses the heavy first.
    fn favours_the_light(self) -> bool {
        self.refused > self.failures * FASTER.sqrt()
    }
}

impl Sample {
    const fn new(serial: u64, now: f64) -> Self {
        Self { since: now, first: serial, last: serial, failures: 0.0, refused: 0.0, clumped: 0.0 }
    }

    fn add(&mut self, serial: u64, weight: f64) {
        self.clumped += f64::from(self.failures > 0.0 && serial.abs_diff(self.last) <= 2);
        (self.first, self.last) = (self.first.min(serial), self.last.max(serial));
        self.failures += 1.0;
        self.refused += weight;
    }

    fn attempts(self) -> f64 {
        (self.last - self.first + 1) as f64
    }

    fn share(self) -> f64 {
        self.failures / self.attempts()
    }
}
