//! How far apart attempts start, learned from refusals alone.
//!
//! A success can take far longer than a refusal, so an attempt counts as accepted until it is refused.

mod press;
mod proven;
mod rate;
mod urgent;
mod window;

use super::{
    caller::{MINUTE, Turn},
    hold::LONGEST_GAP,
    noise::{Change, VOLLEY},
    runs::Run,
};
use press::Press;
use proven::Proven;
pub(super) use rate::Finding;
use rate::Rate;
use window::{CLOSURE, Window};

/// Timers fire late. A turn taken within this time of its due does not delay the next one.
pub(super) const CATCH_UP: f64 = 0.004;
/// Wider gaps are never shortened, since a strict service refuses the short one. A known rate
/// loses a little by that. A learned one grows to make up for it, so any gap of a few ticks is wide.
const WIDE_GAP: f64 = 0.1;
/// The calls that make the usual cost, and the most that one call weighs.
const USUAL: f64 = 256.0;

pub(super) struct Pace {
    max_rate: f64,
    /// `None` until the service shows a limit, and again once it is calm.
    learned: Option<Rate>,
    /// When the last turn counts as taken, and when it was.
    last_turn: f64,
    last_sent: f64,
    /// The turns that are left of a volley.
    volley: u64,
    /// The attempt that follows a hold at once, to see whether a slow pace has mistaken a window.
    echo: Option<u64>,
    /// The turns that no one took.
    saved: f64,
    proven: Proven,
    press: Press,
    calm_since: f64,
    /// How long a refusal takes to come back.
    lag: f64,
    window: Window,
    /// The usual cost, and how many calls it is the mean of.
    usual: (f64, f64),
    /// The sums of the weights and of the costs of all turns.
    load: f64,
    pub spent: f64,
}

impl Pace {
    pub const fn new(max_rate: f64) -> Self {
        Self {
            max_rate,
            learned: None,
            last_turn: f64::NEG_INFINITY,
            last_sent: f64::NEG_INFINITY,
            volley: 0,
            echo: None,
            saved: 0.0,
            proven: Proven::new(),
            press: Press::new(),
            calm_since: 0.0,
            lag: 0.0,
            window: Window::new(),
            usual: (1.0, 0.0),
            load: 0.0,
            spent: 0.0,
        }
    }

    /// Infinite while there is no pace.
    pub fn rate(&self) -> f64 {
        self.learned().unwrap_or(self.max_rate)
    }

    pub fn learned(&self) -> Option<f64> {
        self.learned.as_ref().map(|rate| self.press.rate().unwrap_or(rate.get()).min(self.max_rate))
    }

    pub fn is_below_ceiling(&self) -> bool {
        self.rate() < self.max_rate
    }

    pub const fn usual_cost(&self) -> f64 {
        self.usual.0
    }

    pub fn note_cost(&mut self, cost: f64) {
        let (mean, count) = self.usual;
        let cost = if count > 0.0 { cost.min(mean * USUAL) } else { cost };
        let count = (count + 1.0).min(USUAL);
        self.usual = (mean + (cost - mean) / count, count);
    }

    /// A call with no cost is taken to have the usual one.
    pub fn weight(&self, cost: Option<f64>) -> f64 {
        cost.map_or(1.0, |cost| (cost / self.usual.0).clamp(USUAL.recip(), USUAL))
    }

    /// A heavy attempt waits before it goes, while the service's allowance builds up.
    fn gap(&self, cost: Option<f64>) -> f64 {
        let learned = self
            .learned()
            .filter(|_| self.volley == 0)
            .map_or(0.0, |rate| (self.weight(cost) / rate).min(MINUTE));
        learned.max(self.max_rate.recip())
    }

    pub fn next_turn(&self, cost: Option<f64>) -> f64 {
        self.last_turn + self.gap(cost)
    }

    /// When the builder's rate allows a turn.
    pub fn known_turn(&self) -> f64 {
        self.last_turn.min(self.last_sent) + self.max_rate.recip()
    }

    /// The time in which the limit, if one is known, would refuse an attempt.
    pub fn refusal_time(&self) -> Option<f64> {
        let lag = if self.lag > 0.0 { self.lag * 1.1 + CATCH_UP } else { LONGEST_GAP };
        self.learned.as_ref().map(|_| lag)
    }

    pub fn is_one_too_many(&self, serial: u64) -> bool {
        self.learned.is_some() && self.window.is_one_too_many(serial)
    }

    /// Takes a turn. Only if it `may_grow` does the rate rise, when it has held the attempt back, or end.
    pub fn send(&mut self, cost: Option<f64>, waited: bool, may_grow: bool, now: f64) -> Turn {
        let (gap, weight) = (self.gap(cost), self.weight(cost));
        let due = self.last_turn + gap;
        let on_time = now - due <= CATCH_UP;
        let wide = if self.is_below_ceiling() { 3.0 * CATCH_UP } else { WIDE_GAP };
        self.last_turn = if on_time && gap < wide { due.min(now) } else { now };
        self.volley = self.volley.saturating_sub(1);
        let held_for = (waited || on_time).then_some(now - self.last_sent);
        self.last_sent = now;
        self.save(if waited { 0.0 } else { now - due });

        let is_calm = now - self.calm_since > MINUTE.max(4.0 / self.rate());
        if may_grow && held_for.is_none() && is_calm {
            self.stop();
        } else if self.press.rate().is_some() {
            self.press.sent(held_for, self.lag);
            if self.press.rate().is_none() {
                self.resume_after_press(now);
            }
        } else if let Some(rate) = &mut self.learned {
            self.press.fade();
            if may_grow && held_for.is_some() {
                rate.grow(weight, self.lag, now);
            }
        }
        self.turn(cost, weight, now)
    }

    fn turn(&mut self, cost: Option<f64>, weight: f64, now: f64) -> Turn {
        self.spent += cost.unwrap_or(self.usual.0).min(self.usual.0 * USUAL);
        let turn = Turn { at: now, weight, load: self.load, spent: self.spent };
        self.load += weight;
        turn
    }

    pub fn start(&mut self, now: f64) {
        if self.learned.is_none() {
            self.learned = Some(Rate::new(self.max_rate, self.load, now));
            (self.last_turn, self.calm_since) = (now, now);
        }
    }

    fn stop(&mut self) {
        (self.learned, self.window) = (None, Window::new());
        (self.saved, self.press) = (0.0, Press::new());
    }

    pub fn follow(&mut self, advice: Change, now: f64) {
        let load = self.load;
        match advice {
            Change::Set(to) => {
                self.start(now);
                (self.volley, self.last_turn) = (0, self.last_turn.min(now));
                self.learned.iter_mut().for_each(|rate| rate.set(to, load, now));
            }
            Change::Search => self.learned.iter_mut().for_each(Rate::search),
            Change::Volley(rest) => {
                (self.volley, self.last_turn) = (VOLLEY, now + (rest / self.rate()).min(MINUTE));
                self.learned.iter_mut().for_each(|rate| rate.set(rate.get(), load, now));
            }
            Change::Unpace => self.stop(),
            Change::Ignore | Change::Cut => {}
        }
    }

    /// The service is back after it was closed for so long.
    pub fn resume(&mut self, closed_for: f64) {
        self.learned.iter_mut().for_each(|rate| rate.resume(closed_for));
    }

    /// A hold has ended after the attempt `latest`. If others drain each window first, a process gets one
    /// call through in each, and takes that for its limit. No such limit would accept a second at once.
    pub fn reopened(&mut self, latest: u64) {
        // With costs, a light call can follow at once under any limit.
        let has_costs = self.usual.1 > 0.0;
        if self.learned().is_some_and(|rate| rate < 1.0) && self.volley == 0 && !has_costs {
            (self.volley, self.echo) = (1, Some(latest + 1));
        }
    }

    pub fn accepted(&mut self, serial: u64, now: f64) {
        self.proven.accepted(now);
        if self.echo.take_if(|echo| *echo == serial).is_some() {
            self.learned.iter_mut().for_each(Rate::restart);
        }
        if let (Some(to), Some(rate)) = (self.window.accepted(serial), &mut self.learned) {
            rate.reopen(to);
        }
    }

    /// A failure that tells only of its own call does not cut the rate, but must not have raised it.
    pub fn set_aside(&mut self, turn: Option<Turn>) {
        if let (Some(turn), Some(rate)) = (turn, &mut self.learned) {
            rate.take_back(turn.weight, self.lag);
        }
    }

    /// The callers who were asked to wait will be back, so their absence is no calm.
    pub fn expect_demand(&mut self, until: f64) {
        self.calm_since = self.calm_since.max(until);
    }

    pub fn note_lag(&mut self, turn: Turn, now: f64) {
        // A slower refusal says more of the caller than of the service.
        let lag = (now - turn.at).clamp(1e-6, LONGEST_GAP);
        self.lag = lag.max(self.lag * 0.8 + lag * 0.2);
    }

    /// Notes a refusal that the limit explains.
    pub fn refused(&mut self, turn: Turn, is_probe: bool, now: f64) -> Finding {
        self.window.refused();
        self.learned
            .as_mut()
            .map_or(Finding::Nothing, |rate| rate.refused(turn, is_probe, self.load, now))
    }

    /// Whether the last window shows about when this closure will end.
    pub fn expects_opening(&self, closed_for: f64) -> bool {
        self.window.is_counted() && closed_for < MINUTE
    }

    /// Notes refusals in a row, which may be the end of a window. Gives the least wait for the next probe.
    pub fn closed(&mut self, run: Run, hint: f64, now: f64) -> f64 {
        let closed_for = now - run.since;
        let is_long =
            hint > CLOSURE && run.failures > 1 || closed_for > CLOSURE && run.failures > 2;
        if is_long || self.window.is_closed || self.window.is_one_too_many(run.first) {
            self.window.closed(run, closed_for.max(hint));
        }
        // Each probe of a limit is a refusal, so they begin by doubling.
        let least = closed_for.min(CLOSURE / 3.0).max(self.window.likely_closed(closed_for) / 2.0);
        if hint > 0.0 { 0.0 } else { least }
    }
}
