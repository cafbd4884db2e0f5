//! The estimate of the service's limit.
//!
//! It starts low and doubles until it is refused. After that it is cut once for each round of
//! refusals, and grows again, slowly at first and then ever faster. A limit that holds is seldom
//! touched, and one that has risen is soon found. Cuts and growth are natural logarithms.

use crate::upstream::caller::Sent;

const START: f64 = 4.0;
const SLOWEST: f64 = 0.1;
/// Past this, a pace holds no one back.
const FASTEST: f64 = 1e6;

/// Growth a second while searching, and at most afterwards. Slow refusals lessen both.
const SEARCH_SPEED: f64 = 1.4;
const CRUISE_SPEED: f64 = 0.5;
const LAG_DRAG: f64 = 1.25;
/// The most growth for one attempt. These bind at low rates, where attempts are far apart.
const SEARCH_STEP: f64 = 0.25;
const FIRST_STEP: f64 = 0.01;
const STEP_GROWTH: f64 = 0.2;

const SEARCH_CUT: f64 = 0.5;
const LEAST_CUT: f64 = 0.08;
const LEAST_HINTED_CUT: f64 = 0.05;
/// What is left to grow back once a round has measured the limit.
const ROUND_CUT: f64 = 0.1;
const DEEPEST_CUT: f64 = 0.7;
/// The share of its growth that a refusal takes back.
const TAKE_BACK: f64 = 0.2;
/// A refusal before this share of the last cut has grown back shows that the cut was too small.
const EARLY: f64 = 0.25;
const ESCALATION: f64 = 1.5;
/// How far under a measured limit to settle.
const MARGIN: f64 = 0.02;
/// How fast growth starts after a cut, for each square of the cut.
const REBOUND: f64 = 0.6;

/// Growth speeds up by a factor of e in this time. It is longer where a refusal costs more.
const TEMPO: f64 = 5.0;
const TEMPO_PER_HINT: f64 = 3.0;
const TEMPO_PER_LAG: f64 = 1.25;
const SLOWEST_TEMPO: f64 = 10.0;
/// Added to the rate each second, so that the slower of two processes regains its share.
const CREEP: f64 = 0.002;
/// With no more than this accepted between two refusals, their count bounds the limit.
const FEW: f64 = 3.0;

pub(super) struct Rate {
    ceiling: f64,
    /// The rate after the last cut, and the growth since.
    base: f64,
    grown: f64,
    cut: f64,
    tempo: f64,
    searching: bool,
    round: Round,
    /// The latest attempt refused, and the time spent on hints since it was sent.
    last_refused: Sent,
    paused: f64,
    /// When the present run of refusals was first met.
    run_since: f64,
}

/// The attempts that were out when the rate was cut. Their refusals measure it, but cut no more.
struct Round {
    first: Sent,
    last_serial: u64,
    ended_at: f64,
    refusals: u64,
    floor: f64,
}

impl Rate {
    pub(super) fn new(ceiling: f64, serial: u64, hint: f64, now: f64) -> Self {
        let first = Sent { serial, at: now };
        let is_known = ceiling.is_finite();
        Self {
            ceiling: ceiling.min(FASTEST),
            base: if is_known { ceiling * (-SEARCH_CUT).exp() } else { START },
            grown: 0.0,
            cut: SEARCH_CUT,
            tempo: TEMPO,
            searching: !is_known,
            round: Round {
                first,
                last_serial: serial,
                ended_at: now,
                refusals: 0,
                floor: f64::INFINITY,
            },
            last_refused: first,
            paused: hint,
            run_since: now,
        }
    }

    pub(super) fn get(&self) -> f64 {
        (self.base * self.grown.exp()).min(self.ceiling)
    }

    pub(super) fn search(&mut self) {
        self.searching = true;
    }

    /// Notes a refusal that cuts nothing. One that extends a run must not pass for accepted later.
    pub(super) fn overlook(&mut self, sent: Sent, hint: f64) {
        self.paused += hint;
        if sent.serial == self.last_refused.serial + 1 {
            self.last_refused = sent;
        }
    }

    /// A new window has opened. The refusals at the end of the last one said nothing of the rate.
    pub(super) fn reopen(&mut self, rate: f64) {
        if self.get() < rate {
            self.settle(rate);
        }
    }

    /// Called for each attempt that the pace held back: an unused rate has proved nothing.
    pub(super) fn grow(&mut self, lag: f64, now: f64) {
        let gap = self.get().recip();
        let drag = 1.0 + lag * LAG_DRAG;
        let speed = if self.get() >= self.ceiling {
            0.0
        } else if self.searching {
            SEARCH_SPEED / drag
        } else if now < self.round.ended_at + lag {
            0.0
        } else {
            ((self.grown + REBOUND * self.cut * self.cut) / self.tempo + CREEP * gap)
                .min(CRUISE_SPEED / drag)
        };
        let most = if self.searching { SEARCH_STEP } else { FIRST_STEP + self.grown * STEP_GROWTH };
        self.grown += (speed * gap).min(most);
    }

    /// Notes the refusal of `sent`, when attempts up to `serial` have started. Returns true if
    /// nothing was accepted since the last round.
    pub(super) fn refused(
        &mut self,
        sent: Sent,
        serial: u64,
        hint: f64,
        lag: f64,
        now: f64,
    ) -> bool {
        if sent.serial <= self.round.last_serial {
            self.measure_round(sent);
            return false;
        }
        let accepted = sent.serial.saturating_sub(self.last_refused.serial + 1) as f64;
        let floor = if accepted > 0.0 {
            self.tempo = (TEMPO + TEMPO_PER_HINT * hint + TEMPO_PER_LAG * lag).min(SLOWEST_TEMPO);
            self.lower(accepted, sent.at, hint)
        } else {
            // Closed rather than slow: the probes do the waiting, and the rate is kept for later.
            self.settle(self.base);
            self.base
        };
        self.paused += hint;
        self.last_refused = sent;
        self.round = Round { first: sent, last_serial: serial, ended_at: now, refusals: 0, floor };
        accepted == 0.0
    }

    /// Cuts the rate, and returns the least that the limit can be.
    fn lower(&mut self, accepted: f64, at: f64, hint: f64) -> f64 {
        let rate = self.get();
        let elapsed = (at - self.run_since).max(1e-3);
        // Between two refusals a bucket gives exactly its rate, unless it overflowed.
        let floor = (accepted / elapsed).min(rate) * (1.0 - MARGIN);
        let least = if hint > 0.0 { LEAST_HINTED_CUT } else { LEAST_CUT };
        let cut = if self.searching {
            SEARCH_CUT
        } else if self.grown < self.cut * EARLY {
            self.cut * ESCALATION
        } else {
            self.grown * TAKE_BACK
        };
        let cut = cut.clamp(least, DEEPEST_CUT);
        let mut lowered = (rate * (-cut).exp()).max(floor);
        if accepted <= FEW {
            lowered = lowered.min((accepted + 1.0) / (elapsed - self.paused).max(1e-3));
        }
        self.cut = (rate / lowered).ln().clamp(least, cut);
        self.settle(lowered);
        (self.searching, self.paused, self.run_since) = (false, 0.0, at);
        floor
    }

    /// While the service was refusing, it accepted no more than its limit.
    fn measure_round(&mut self, sent: Sent) {
        if sent.serial > self.last_refused.serial {
            self.last_refused = sent;
            self.run_since = sent.at;
        }
        let Round { first, refusals, floor, .. } = &mut self.round;
        *refusals += u64::from(sent.serial > first.serial);
        let accepted = (self.last_refused.serial - first.serial).saturating_sub(*refusals) as f64;
        let most = (accepted + 2.0) / (self.last_refused.at - first.at).max(1e-3);
        let limit = (most * (1.0 - MARGIN)).max(*floor);
        if limit < self.base {
            self.cut = self.cut.min(ROUND_CUT);
            self.settle(limit);
        }
    }

    fn settle(&mut self, rate: f64) {
        (self.base, self.grown) = (rate.max(SLOWEST), 0.0);
    }
}
