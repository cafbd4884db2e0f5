//! The estimate of the service's limit, in attempts of the usual cost a second.
//!
//! It starts low and doubles until it is refused. After that it is cut once for each round of
//! refusals, and grows again, slowly at first and then ever faster. A limit that holds is seldom
//! touched, and one that has risen is soon found. Cuts and growth are natural logarithms.

use crate::upstream::{
    caller::{MINUTE, Turn},
    hold::LONGEST_GAP,
    noise::SLOWER,
};

/// Low enough for most limits, and five seconds of doubling from the highest.
const START: f64 = 4.0;
/// Past this, a pace holds no one back.
const FASTEST: f64 = 1e6;

/// Growth a second while searching, which doubles it in half a second. Slow refusals lessen it.
const SEARCH_SPEED: f64 = 1.4;
/// The most growth a second afterwards, when it matters more not to overshoot.
const CRUISE_SPEED: f64 = 0.5;
/// The most growth for one attempt: `STEP` in a search, and later `FIRST_STEP` and a `STEP` of the growth
/// so far. These bind at low rates, where smaller steps would leave a process that fell behind starved.
const FIRST_STEP: f64 = 0.01;
const STEP: f64 = 0.2;

/// The cut that ends a search, and the deepest of any.
const DEEP_CUT: f64 = 0.5;
/// A smaller cut would be lost in the timers' jitter.
pub(super) const LEAST_CUT: f64 = 0.08;
/// How far under a measured limit to settle.
const MARGIN: f64 = 0.02;
/// Growth speeds up by a factor of e in this time, and what a refusal takes to come back.
const TEMPO: f64 = 5.0;
/// With no more than this accepted between two refusals, their count bounds the limit.
pub(super) const FEW: f64 = 3.0;

pub(super) struct Rate {
    ceiling: f64,
    /// The rate after the last cut, and the growth since.
    base: f64,
    grown: f64,
    cut: f64,
    /// How far recent cuts have outrun the growth between them.
    sunk: f64,
    searching: bool,
    round: Round,
    /// The load up to the end of the latest attempt refused.
    refused_load: f64,
    /// When the present run of refusals was first met.
    run_since: f64,
    before_cut: Option<BeforeCut>,
}

#[derive(Clone, Copy)]
struct BeforeCut {
    rate: f64,
    searching: bool,
    /// The load that was accepted since the refusal before.
    accepted: f64,
}

/// The attempts that were out when the rate was cut. Their refusals measure it, but cut no more.
struct Round {
    /// When its first attempt was sent, and the load up to the end of that one and of the last.
    since: f64,
    first_load: f64,
    last_load: f64,
    ended_at: f64,
    refused: f64,
    floor: f64,
}

/// What a refusal has shown.
pub(crate) enum Finding {
    Nothing,
    /// The rate was cut. At least this much was getting through.
    TooFast(f64),
    /// Nothing was accepted since the last refusal.
    Closed,
}

impl Rate {
    /// `load` is the sum of the weights of all turns so far.
    pub fn new(ceiling: f64, load: f64, now: f64) -> Self {
        let is_known = ceiling.is_finite();
        let base = if is_known { ceiling * (-DEEP_CUT).exp() } else { START };
        Self {
            ceiling: ceiling.min(FASTEST),
            base,
            grown: 0.0,
            cut: DEEP_CUT,
            sunk: 0.0,
            searching: !is_known,
            round: Round::new(now, load, load, f64::INFINITY, now),
            refused_load: load,
            run_since: now,
            before_cut: Some(BeforeCut { rate: base, searching: !is_known, accepted: 0.0 }),
        }
    }

    pub fn get(&self) -> f64 {
        (self.base * self.grown.exp()).min(self.ceiling)
    }

    pub const fn is_searching(&self) -> bool {
        self.searching
    }

    /// Whether `turn` was taken after the last cut.
    pub fn is_new(&self, turn: Turn) -> bool {
        turn.load + turn.weight > self.round.last_load
    }

    pub fn search(&mut self) {
        self.searching = true;
    }

    /// Searches again, from where a first search begins.
    pub fn restart(&mut self) {
        self.reopen(START);
        self.search();
    }

    /// Starts afresh from `rate`. Refusals of attempts that are already out will not cut it.
    pub fn set(&mut self, rate: f64, load: f64, now: f64) {
        *self = Self {
            searching: false,
            cut: LEAST_CUT,
            before_cut: None,
            sunk: self.sunk,
            ..Self::new(self.ceiling, load, now)
        };
        self.settle(rate);
    }

    /// A new window has opened. The refusals at the end of the last one said nothing of the rate.
    pub fn reopen(&mut self, rate: f64) {
        if self.get() < rate {
            self.settle(rate);
        }
    }

    /// Undoes the last cut if an outage explains it: the rate had proved itself, or no bucket would
    /// have stayed empty for so long.
    pub fn resume(&mut self, closed_for: f64) {
        let is_undone = |it: &BeforeCut| it.accepted > FEW * FEW || closed_for > MINUTE;
        if let Some(before) = self.before_cut.take().filter(is_undone) {
            self.searching = before.searching;
            self.reopen(before.rate);
        }
    }

    pub fn hurry(&mut self) -> bool {
        self.grown += if self.searching && self.get() < self.ceiling { STEP } else { 0.0 };
        self.searching
    }

    /// Called for each attempt that the pace held back: an unused rate has proved nothing.
    pub fn grow(&mut self, weight: f64, lag: f64, now: f64) {
        if self.searching || now >= self.round.ended_at + lag {
            self.grown += self.step(weight, lag);
        }
    }

    pub fn take_back(&mut self, weight: f64, lag: f64) {
        self.grown = (self.grown - self.step(weight, lag)).max(0.0);
    }

    fn step(&self, weight: f64, lag: f64) -> f64 {
        let (gap, drag) = (weight / self.get(), 1.0 + lag);
        // A fall of more than two deep cuts is more often other processes' doing than a lower limit.
        let regain = self.grown + (self.sunk - 2.0 * DEEP_CUT).max(0.0);
        let speed = if self.get() >= self.ceiling {
            0.0
        } else if self.searching {
            SEARCH_SPEED / drag
        } else {
            // The deeper the last cut, the likelier that it was too deep.
            let rebound = self.cut * self.cut / 2.0;
            ((regain + rebound) / (TEMPO + lag)).min(CRUISE_SPEED / drag)
        };
        let most = match self.searching {
            true => STEP,
            // Here one overshoot draws several refusals: of a heavy call, or of the probes in a long wait.
            false if weight != 1.0 || gap > LONGEST_GAP => FIRST_STEP / 20.0 + regain * STEP / 2.0,
            false => FIRST_STEP + regain * STEP,
        };
        (speed * gap).min(most)
    }

    /// Notes the refusal of `turn`, when turns up to `load` have started.
    pub fn refused(&mut self, turn: Turn, is_probe: bool, load: f64, now: f64) -> Finding {
        let end = turn.load + turn.weight;
        if !self.is_new(turn) {
            self.measure_round(turn);
            return Finding::Nothing;
        }
        // Had anything before a probe been accepted, the hold would have ended.
        let accepted = if is_probe { 0.0 } else { turn.load - self.refused_load };
        let floor = if accepted > 0.0 {
            self.lower(accepted, turn)
        } else {
            // Closed rather than slow: the probes do the waiting, and the rate is kept for later.
            self.settle(if is_probe { self.get() } else { self.base });
            self.base
        };
        self.refused_load = end;
        self.round = Round::new(turn.at, end, load, floor, now);
        if accepted > 0.0 { Finding::TooFast(floor) } else { Finding::Closed }
    }

    /// Cuts the rate, and gives the least that the limit can be.
    fn lower(&mut self, accepted: f64, turn: Turn) -> f64 {
        let rate = self.get();
        self.before_cut = Some(BeforeCut { rate, searching: self.searching, accepted });
        let elapsed = (turn.at - self.run_since).max(1e-3);
        // Between two refusals a bucket gives exactly its rate, unless it overflowed.
        let floor = (accepted / elapsed).min(rate) * (1.0 - MARGIN);
        let cut = if self.searching {
            DEEP_CUT
        } else if self.grown < self.cut * STEP {
            // So early a refusal shows that the last cut was too small.
            self.cut * (1.0 + DEEP_CUT)
        } else {
            self.grown * STEP
        };
        let cut = cut.clamp(LEAST_CUT, DEEP_CUT);
        let mut lowered = (rate * (-cut).exp()).max(floor);
        if accepted <= FEW {
            // Bad jobs can pass for such a count, so it is worth no more than four deep cuts.
            let least = rate * (-4.0 * DEEP_CUT).exp();
            lowered = lowered.min((accepted + turn.weight) / elapsed).max(least);
        }
        let (fall, earlier) = ((rate / lowered).ln(), self.sunk * SLOWER - self.grown);
        // A cut that is deeper still comes from a count, and is no sign of other processes.
        self.sunk = if self.searching { 0.0 } else { earlier.max(0.0) + fall.min(2.0 * DEEP_CUT) };
        self.cut = fall.clamp(LEAST_CUT, cut);
        self.settle(lowered);
        (self.searching, self.run_since) = (false, turn.at);
        floor
    }

    /// While the service was refusing, it accepted no more than its limit.
    fn measure_round(&mut self, turn: Turn) {
        if turn.load >= self.refused_load {
            (self.refused_load, self.run_since) = (turn.load + turn.weight, turn.at);
        }
        let round = &mut self.round;
        if turn.load >= round.first_load {
            round.refused += turn.weight;
        }
        let accepted = (self.refused_load - round.first_load - round.refused).max(0.0);
        let most =
            (accepted + 2.0 * turn.weight.max(1.0)) / (self.run_since - round.since).max(1e-3);
        let limit = (most * (1.0 - MARGIN)).max(round.floor);
        if limit < self.base {
            self.cut = LEAST_CUT;
            self.settle(limit);
        }
    }

    fn settle(&mut self, rate: f64) {
        (self.base, self.grown) = (rate.max(MINUTE.recip()), 0.0);
    }
}

impl Round {
    const fn new(since: f64, first_load: f64, last_load: f64, floor: f64, now: f64) -> Self {
        Self { since, first_load, last_load, ended_at: now, refused: 0.0, floor }
    }
}
