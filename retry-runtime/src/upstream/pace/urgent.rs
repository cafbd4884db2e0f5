//! What the pace does for calls that would run out of time waiting for it.

use super::{
    Pace,
    rate::{FEW, Rate},
};
use crate::upstream::{
    caller::{MINUTE, Turn},
    noise::{Change, SLOWER},
};

/// In a press, a failed attempt uses up only this much of its turn, since the limit has not counted it.
const FAILED_TURN: f64 = 0.25;

/// More than a clump of calls needs, and spent by about a hundred failures.
const MOST_SAVED: f64 = 1e4;

impl Pace {
    /// Raises the rate by a step if it is searching, and says whether it was.
    pub fn hurry(&mut self) -> bool {
        self.max_rate.is_infinite() && self.learned.as_mut().is_some_and(Rate::hurry)
    }

    /// Whether enough turns went unused for a bucket to have room. A known rate keeps its spacing.
    pub fn has_saved(&self, cost: Option<f64>) -> bool {
        self.max_rate.is_infinite() && self.saved >= self.weight(cost)
    }

    /// Takes a saved turn, which delays no other and weighs nothing.
    pub fn send_saved(&mut self, cost: Option<f64>, now: f64) -> Turn {
        self.saved -= self.weight(cost);
        self.turn(cost, 0.0, now)
    }

    pub(super) fn save(&mut self, idle_for: f64) {
        let rate = self.learned.as_ref().map_or(0.0, Rate::get);
        let unused = idle_for.clamp(0.0, MINUTE) * rate;
        // After a lull nothing is known of the room, least of all by a pace that clumps have cut.
        let is_lull = idle_for > 1.0 && unused > FEW;
        self.saved = if is_lull { MOST_SAVED } else { (self.saved + unused).min(MOST_SAVED) };
    }

    /// Begins a press if the pace is in doubt, and says whether it did.
    pub fn press(&mut self) -> bool {
        let settled = self.learned.as_ref().filter(|rate| !rate.is_searching());
        settled.is_some_and(|rate| self.press.begin(rate.get().max(self.proven.rate())))
    }

    pub fn is_pressing(&self) -> bool {
        self.press.rate().is_some()
    }

    /// Ends any press. The usual pace goes on from near what has been accepted.
    pub fn ease(&mut self, now: f64) {
        if self.press.rate().is_some() {
            self.press.end();
            self.resume_after_press(now);
        }
    }

    pub(super) fn resume_after_press(&mut self, now: f64) {
        self.follow(Change::Set(self.rate().max(self.proven.rate() * SLOWER)), now);
    }

    /// Notes a failure of any kind, and says whether it tells of the usual pace.
    pub fn failed(&mut self, turn: Turn, is_like_limit: bool) -> bool {
        if turn.is_saved() {
            // The bucket may hold less than was saved, but one failure may be noise.
            self.saved *= SLOWER;
            return false;
        } else if let Some(rate) = self.press.rate() {
            self.press.failed(self.lag);
            // A known rate counts failed attempts too.
            if self.max_rate.is_infinite() {
                self.last_turn -= (1.0 - FAILED_TURN) * turn.weight / rate;
            }
            return false;
        } else if self.learned.as_ref().is_some_and(|rate| rate.is_new(turn)) {
            // No limit explains one under the proven rate. One that is not the limit's costs only its
            // own turn, which a bucket makes up for unless it is small.
            let weight = if self.rate() < self.proven.rate() { FEW } else { 1.0 };
            self.press
                .doubt(weight * if is_like_limit { 1.0 } else { (FEW / self.rate()).min(1.0) });
        }
        true
    }
}
