//! How each trial begins, and what follows from its end.

use super::{
    Change, LOUD, Noise, SAMPLE, SLOWER, TRIVIAL,
    burst::Burst,
    tolerated,
    trial::{FASTER, Kind, Question, Trial, VOLLEY},
};

impl Noise {
    pub fn accepted(&mut self, serial: u64, latest: u64, now: f64) -> Change {
        let Some(trial) = self.trial.take_if(|trial| trial.is_ended_by(serial)) else {
            return Change::Ignore;
        };
        let share = trial.failures / trial.attempts_to(serial);
        match trial.kind {
            Kind::Volley(question) => {
                self.burst.take(trial.fallback);
                match question {
                    Question::WrongCut => {
                        self.try_faster(latest, trial.share_before, trial.fallback)
                    }
                    Question::Noise => self.unpace(trial.share_before, now),
                    Question::Burst => Change::Ignore,
                }
            }
            Kind::Slower => {
                // So few failures may be other processes' doing, and no volley has judged them.
                let most = if self.burst.is_refused() { share } else { self.share };
                self.learn(share.min(most), now);
                if share == 0.0 {
                    self.burst.reconsider();
                }
                self.cuts_for_trial *= 2.0;
                // Failures that take longer than successes, as timeouts do, can still overturn it.
                self.trial = Some(trial.ended());
                // With some noise, the limit may be higher than it seemed.
                self.is_searching = self.share > 0.0;
                if self.is_searching { Change::Search } else { Change::Set(trial.fallback) }
            }
            Kind::Faster if share <= LOUD => {
                self.learn(share.max(self.share), now);
                self.is_searching = true;
                Change::Search
            }
            Kind::Faster if trial.favours_the_light() || FASTER * (1.0 - share) < 1.0 => {
                self.fall_back(trial)
            }
            Kind::Faster => {
                let accepted = trial.fallback * FASTER * (1.0 - share);
                // Noise would have caused both shares, so the rest of the greater is a limit's.
                self.try_slower(latest, share.min(trial.share_before), accepted)
            }
        }
    }

    /// Other processes fill the room that a slower rate leaves, but a full limit still refuses a volley.
    pub(super) fn try_volley(
        &mut self,
        question: Question,
        latest: u64,
        share: f64,
        rate: f64,
    ) -> Change {
        self.trial = Some(Trial::new(Kind::Volley(question), latest, share, rate));
        // The rest must leave room for the whole volley, and a little for others.
        Change::Volley(if question == Question::Burst { VOLLEY as f64 + 2.0 } else { 0.0 })
    }

    pub(super) fn try_faster(&mut self, latest: u64, share: f64, rate: f64) -> Change {
        self.begin(Trial::new(Kind::Faster, latest, share, rate));
        Change::Set(rate * FASTER)
    }

    /// Only this can show noise, since nothing else tells it from a limit that is a little higher.
    pub(super) fn try_slower(&mut self, latest: u64, share: f64, accepted: f64) -> Change {
        self.begin(Trial::new(Kind::Slower, latest, share, accepted));
        self.tried_at = accepted;
        // The more that failed, the less exact the measure, and the shorter the trial.
        Change::Set(accepted * SLOWER * (1.0 - share).max(FASTER.recip()))
    }

    /// Calls off a trial that holds calls back, and guesses its result: a limit that matters fails most attempts.
    pub fn call_off(&mut self) -> Change {
        let is_brisk = |kind| matches!(kind, Kind::Faster | Kind::Volley(Question::WrongCut));
        let Some(trial) = self.trial.take_if(|it| it.is_running && !is_brisk(it.kind)) else {
            return Change::Ignore;
        };
        self.sample = None;
        if trial.kind != Kind::Volley(Question::Burst) && trial.share_before < 2.0 / 3.0 {
            Change::Unpace
        } else {
            Change::Set(trial.fallback)
        }
    }

    /// The service has closed, so a trial can show nothing.
    pub fn interrupt(&mut self) -> Change {
        (self.sample, self.descent) = (None, None);
        let trial = self.trial.take().filter(|trial| trial.is_running);
        trial.map_or(Change::Ignore, |trial| Change::Set(trial.fallback))
    }

    pub(super) fn failed_in_trial(
        &mut self,
        trial: Trial,
        serial: u64,
        latest: u64,
        now: f64,
    ) -> Option<Change> {
        let Trial { failures, share_before, fallback, .. } = trial;
        let attempts = trial.attempts_to(serial);
        if trial.kind == Kind::Faster {
            // Under a limit, hardly more gets through than before.
            let most = tolerated(share_before).min(1.0 - (1.0 - share_before) / FASTER.sqrt());
            let is_limit = trial.is_running && failures > most * (attempts - 1.0) + SAMPLE / 8.0;
            if is_limit {
                self.burst.reconsider();
            }
            return is_limit.then(|| self.fall_back(trial));
        }
        // A limit would refuse none, so it takes more only if there is noise beside it.
        let enough = if self.share > TRIVIAL { SAMPLE / 4.0 } else { SAMPLE / 8.0 };
        if failures < enough || trial.favours_the_light() {
            return None;
        }
        let share = failures / attempts;
        let share = if tolerated(share) < share_before { share } else { share_before };
        if self.burst.is_refused() {
            return Some(self.unpace(share, now));
        }
        Some(self.try_volley(Question::Noise, latest, share, fallback))
    }

    pub(super) fn failed_in_volley(
        &mut self,
        volley: Trial,
        question: Question,
        latest: u64,
        now: f64,
    ) -> Change {
        if !volley.is_running || volley.failures < VOLLEY as f64 * 2.0 / 3.0 {
            return Change::Ignore;
        }
        if question == Question::Burst {
            self.burst = Burst::Refused;
            return self.try_faster(latest, volley.share_before, volley.fallback);
        } else if self.burst.doubt(volley.fallback) && question == Question::WrongCut {
            return self.try_volley(Question::Burst, latest, volley.share_before, volley.fallback);
        } else if question == Question::Noise {
            self.learn(0.0, now);
        }
        self.fall_back(volley)
    }

    fn begin(&mut self, trial: Trial) {
        (self.trial, self.peak, self.descent, self.cuts) = (Some(trial), 0.0, None, 0.0);
    }

    /// The trial has shown a limit.
    fn fall_back(&mut self, trial: Trial) -> Change {
        self.cuts_for_trial *= 2.0;
        (self.trial, self.sample) = (Some(trial.ended()), None);
        Change::Set(trial.fallback)
    }

    fn unpace(&mut self, share: f64, now: f64) -> Change {
        self.trial = None;
        self.learn(share, now);
        // The line may have grown long under the old pace, and must not be let go at once.
        self.is_searching = self.was_paced;
        if self.was_paced { Change::Search } else { Change::Unpace }
    }
}
