//! What an upstream concludes from each answer, as a state machine over time. It never waits.

use std::{fmt, time::Duration};

use super::{
    breaker::Breaker,
    budget::Budget,
    caller::{Caller, MINUTE, ROUNDING, Ticket, Turn},
    hold::{self, Hold, LONGEST_GAP, RUN, SHORTEST_GAP},
    noise::{Change, Noise},
    oversize::Oversize,
    pace::{CATCH_UP, Finding, Pace},
    runs::{Run, Runs},
    standing::{Accepted, Standing},
    stated::{Since, Stated},
};
use crate::model::{Allowances, Class, Classify, Interrupted, Outcome, Verdict};

/// What holds back the calls to a service, from [`Upstream::waiting_for`](crate::Upstream::waiting_for).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WaitingFor {
    /// The service accepts nothing, and is being probed.
    Recovery,
    /// Its headers, or a known limit on cost, leave no room yet.
    Allowance,
    /// Calls are spaced to keep under its limit.
    Pace,
}

impl fmt::Display for WaitingFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Recovery => "the service to accept calls again",
            Self::Allowance => "the allowance to refill",
            Self::Pace => "a turn under the rate limit",
        })
    }
}

/// How an attempt comes to start.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    InTurn { waited: bool },
    Saved,
}

pub(super) struct State {
    pub pace: Pace,
    pub stated: Stated,
    pub hold: Option<Hold>,
    pub budget: Option<Budget>,
    pub breaker: Breaker,
    noise: Noise,
    oversize: Oversize,
    runs: Runs,
    accepted: Accepted,
    /// The serial of the latest attempt.
    pub latest: u64,
    last_failure: f64,
    hold_ended: f64,
    /// Whether the limit behind the pace refuses with throttling, rather than with other failures.
    limit_throttles: bool,
    /// How long a success takes: the mean, and the mean deviation.
    pub latency: Option<(f64, f64)>,
}

impl State {
    pub const fn new(pace: Pace, stated: Stated, budget: Option<Budget>, breaker: Breaker) -> Self {
        Self {
            pace,
            stated,
            hold: None,
            budget,
            breaker,
            noise: Noise::new(),
            oversize: Oversize::new(),
            runs: Runs::new(),
            accepted: Accepted { first_attempt: 0, retry: 0 },
            latest: 0,
            last_failure: f64::NEG_INFINITY,
            hold_ended: f64::NEG_INFINITY,
            limit_throttles: true,
            latency: None,
        }
    }

    /// Whether an attempt may start without asking.
    pub fn is_open(&self, now: f64) -> bool {
        self.pace.rate().is_infinite()
            && self.hold.is_none()
            && self.stated.is_idle(now)
            && !self.breaker.is_open()
    }

    /// Whether the pace is on trial or rising fast. Under a stated limit, that might never end.
    pub fn is_exploring(&self, now: f64) -> bool {
        self.pace.is_below_ceiling() && self.stated.is_idle(now) && self.noise.is_exploring()
    }

    /// Whether a success can tell the state nothing.
    pub fn is_calm(&self, now: f64) -> bool {
        self.is_open(now) && now - self.last_failure > MINUTE
    }

    pub fn pass_time(&mut self, now: f64) {
        if self.hold.as_ref().is_some_and(|hold| hold.is_over(now + ROUNDING)) {
            self.end_hold(now);
        }
    }

    /// When the next attempt may start if it has this cost, and why no sooner.
    pub fn next_turn(&self, cost: Option<f64>, now: f64) -> (f64, WaitingFor) {
        let stated = self.stated.next_turn(cost.unwrap_or(1.0), now);
        let paced = self.pace.next_turn(cost).max(0.0);
        match &self.hold {
            Some(hold) => (hold.next_turn().max(stated).max(paced), WaitingFor::Recovery),
            None if stated > paced => (stated, WaitingFor::Allowance),
            None => (paced, WaitingFor::Pace),
        }
    }

    /// Whether a call that would be turned away may go at once, since a search has not yet met the limit.
    pub fn hurry(&mut self, now: f64) -> bool {
        self.hold.is_none() && self.stated.is_idle(now) && self.pace.hurry()
    }

    /// Whether a call that has little time may pass the line, on turns that no one took.
    pub fn has_saved(&self, cost: Option<f64>, now: f64) -> bool {
        let is_allowed = self.stated.next_turn(cost.unwrap_or(1.0), now) <= now;
        self.hold.is_none() && !self.breaker.refuses(now) && is_allowed && self.pace.has_saved(cost)
    }

    /// A call with a time limit has waited for much of it, so a pace that is too slow now costs work.
    pub fn note_urgency(&mut self, now: f64) {
        let guess = self.noise.call_off();
        self.pace.follow(guess, now);
        if guess != Change::Ignore {
            // The rate that a trial began from is a rough one.
            self.pace.follow(Change::Search, now);
        } else if self.hold.is_none() && self.pace.press() {
            self.pace.follow(self.noise.interrupt(), now);
        }
    }

    /// Lets the attempt with the serial `latest` start.
    pub fn admit(&mut self, cost: Option<f64>, entry: Entry, now: f64) -> Turn {
        let serial = self.latest;
        if self.hold.is_none() && self.pace.is_one_too_many(serial) {
            self.hold = Some(Hold::new(serial - 1, serial - 1, now, now));
        }
        if let Some(hold) = &mut self.hold {
            hold.probe(serial, self.pace.refusal_time(), now);
        }
        self.breaker.sent(serial, now);
        self.stated.spend(cost.unwrap_or(1.0), CATCH_UP, now);
        let may_grow = self.hold.is_none() && !self.noise.fixes_rate();
        match entry {
            Entry::InTurn { waited } => self.pace.send(cost, waited, may_grow, now),
            Entry::Saved => self.pace.send_saved(cost, now),
        }
    }

    /// Restores what a ticket keeps only the low bits of.
    fn serial(&self, ticket: Ticket) -> u64 {
        self.latest.saturating_sub((self.latest as u32).wrapping_sub(ticket.serial).into())
    }

    /// A call that waited in line told its cost there.
    fn note_cost(&mut self, ticket: Ticket) {
        if let Ticket { cost: Some(cost), turn: None, is_first: true, .. } = ticket {
            self.pace.note_cost(cost.into());
        }
    }

    pub fn read(&mut self, ticket: Ticket, allowances: Allowances, now: f64) {
        let serial = self.serial(ticket);
        let requests = (self.latest - serial) as f64;
        let cost = ticket.cost.map_or(1.0, f64::from);
        self.note_cost(ticket);
        let since = match ticket.turn {
            Some(turn) => {
                Since { requests, cost: self.pace.spent - turn.spent, seconds: now - turn.at }
            }
            None => Since { requests, cost: requests * self.pace.usual_cost(), seconds: 0.0 },
        };
        self.stated.read(serial, cost, allowances, &since, now);
    }

    /// Takes in the successes of attempts that ended while the service was calm.
    pub fn credit(&mut self, successes: u32) {
        if successes > 0 {
            self.budget.iter_mut().for_each(|budget| budget.credit(successes));
            self.breaker.succeeded(None);
        }
    }

    pub fn succeeded(&mut self, ticket: Ticket, now: f64) {
        self.budget.iter_mut().for_each(|budget| budget.credit(1));
        self.breaker.succeeded(Some(self.serial(ticket)));
        if let Some(took) = ticket.turn.map(|turn| now - turn.at) {
            // The weights are those of TCP's round-trip estimate.
            let (mean, deviation) = self.latency.unwrap_or((took, took / 2.0));
            let error = took - mean;
            self.latency = Some((mean + error / 8.0, deviation + (error.abs() - deviation) / 4.0));
        }
        self.accept(ticket, now);
    }

    fn accept(&mut self, ticket: Ticket, now: f64) {
        let serial = self.serial(ticket);
        self.note_cost(ticket);
        let Accepted { first_attempt, retry } = &mut self.accepted;
        let latest = if ticket.is_first { first_attempt } else { retry };
        *latest = serial.max(*latest);
        if self.hold.as_ref().is_some_and(|hold| serial > hold.first) {
            self.end_hold(now);
        }
        self.pace.accepted(serial, now);
        self.oversize.accepted(ticket.cost);
        self.pace.follow(self.noise.accepted(serial, self.latest, now), now);
    }

    fn end_hold(&mut self, now: f64) {
        // Throttling is no outage: a pace that drains each window at once would shut other processes out.
        let is_outage =
            |hold: &Hold| hold.probes > 2 && (!hold.is_throttled || now - hold.since > MINUTE);
        if let Some(hold) = self.hold.take().filter(is_outage) {
            self.pace.resume(now - hold.since);
        }
        self.pace.reopened(self.latest);
        self.hold_ended = now;
    }

    /// Takes a failure of any class, and gives the call's new standing.
    pub fn failed(
        &mut self,
        ticket: Ticket,
        verdict: &Verdict,
        hint: Duration,
        caller: &Caller,
        now: f64,
    ) -> Standing {
        let serial = self.serial(ticket);
        let mut standing = caller.standing;
        (standing.is_excused, standing.is_paced, standing.rest) = (false, false, Duration::ZERO);
        let (class, is_throttled) = (verdict.class(), verdict.is_throttled());
        let is = |why: Interrupted| verdict.tag() == why.classify().tag();
        let is_callers_own = class == Class::Cancelled || is(Interrupted::Deadline);
        match class {
            Class::Transient if is(Interrupted::CircuitOpen) => self.breaker.blocked(serial),
            Class::Transient if !is_throttled && !is_callers_own => {
                self.breaker.failed(serial, now)
            }
            _ => self.breaker.learned_nothing(serial, now),
        }
        let fails_fast = self.budget.is_some() || self.breaker.is_on();
        if is_callers_own {
            self.runs.add(serial, false, now);
            self.hold.iter_mut().for_each(|hold| hold.forget(serial));
            return standing;
        } else if class != Class::Transient || fails_fast && !is_throttled {
            self.last_failure = if class == Class::Transient { now } else { self.last_failure };
            self.accept(ticket, now);
            return standing;
        }

        self.last_failure = now;
        self.note_cost(ticket);
        standing.since.get_or_insert(now);
        let previous = standing.failed.map(|(serial, _)| serial);
        let is_alone = previous.is_some() && previous == self.runs.latest().map(|run| run.last);
        let is_its_own = standing.fail(serial, self.latest, self.accepted);
        let is_oversize = self.oversize.failed(ticket.cost, standing.is_singled_out());
        // Its retries still count if nothing else gets through, or it would never give up.
        if (is_its_own || is_oversize && ticket.is_first) && self.hold.is_none() {
            self.pace.set_aside(ticket.turn);
            self.noise.set_aside(self.pace.weight(ticket.cost.map(f64::from)));
            standing.is_excused = is_throttled;
            let alone =
                if is_throttled { standing.lone_wait(caller.patience) } else { Duration::ZERO };
            // A limit can refuse every other turn, and in a short line those fall to the same calls.
            let one_place = self.pace.learned().map_or(0.0, |rate| (1.5 / rate).min(MINUTE));
            standing.rest = alone.max(Duration::from_secs_f64(one_place));
            return standing;
        }
        // A hint that its own call will not wait for may well be about that call alone.
        let hint = (hint <= caller.longest_hint).then(|| hint.as_secs_f64().min(MINUTE * MINUTE));
        let run = self.runs.add(serial, true, now);
        self.weigh(ticket, run, is_throttled, hint, now);

        standing.is_paced =
            self.hold.is_some() || self.pace.learned().is_some() && !self.noise.is_on_trial();
        let is_common = self.noise.is_loud();
        standing.is_excused = is_throttled || standing.is_paced || is_common && !is_alone;
        // A press expects failures, and a call that is always refused must not have all its turns.
        standing.is_paced &= self.hold.is_some() || !self.pace.is_pressing();
        if let Some(skipped) = caller.skipped.filter(|_| standing.is_paced) {
            // As a wait of the call's own, it is recorded and counts against its time limits.
            standing.rest = Duration::from_secs_f64(hold::gap(skipped.as_secs_f64()));
        }
        standing
    }

    /// Draws what follows for the whole service from one failure, which is part of `run`. Without a
    /// `hint`, not even one of zero, it is no sign of the limit.
    fn weigh(&mut self, ticket: Ticket, run: Run, is_throttled: bool, hint: Option<f64>, now: f64) {
        let serial = self.serial(ticket);
        ticket.turn.into_iter().for_each(|turn| self.pace.note_lag(turn, now));
        if is_throttled {
            self.stated.refused(now);
        }
        // Among other failures, it takes a longer row to be no accident.
        let needed = RUN * (1.0 + 3.0 * self.runs.share_before(run));
        let is_current = self.accepted.latest() < run.first;
        let is_long = is_current && f64::from(run.failures) >= needed;
        // A service that refuses the very calls that a hold lets go has a limit, not an outage.
        let was_let_go = ticket.turn.is_some_and(|turn| turn.at - self.hold_ended < SHORTEST_GAP);
        let is_relapse = is_long && self.hold.is_none() && was_let_go;
        if self.pace.learned().is_none() || is_relapse {
            self.limit_throttles = is_throttled;
        }
        let is_like_limit = hint.is_some() && (is_throttled || !self.limit_throttles);
        let hint = hint.unwrap_or(0.0);
        let is_closed = match (self.pace.learned(), ticket.turn) {
            (None, _) if is_long && (is_throttled || is_relapse) => {
                self.search(now);
                false
            }
            (None, _) if is_long || self.hold.is_some() => true,
            (None, _) => {
                let weight = self.pace.weight(ticket.cost.map(f64::from));
                match self.noise.failed_unpaced(serial, self.latest, weight, is_throttled, now) {
                    Change::Search => self.search(now),
                    advice => self.pace.follow(advice, now),
                }
                false
            }
            // It was sent before there was a pace.
            (Some(_), None) => false,
            (Some(_), Some(_)) if self.oversize.explains(ticket.cost) => is_long,
            (Some(_), Some(turn))
                if (self.hold.is_none() || turn.is_saved())
                    && !self.pace.failed(turn, is_like_limit) =>
            {
                is_long
            }
            (Some(_), Some(turn)) if is_like_limit => {
                self.refused(serial, turn, now) && is_current || is_long
            }
            (Some(_), Some(_)) => is_long,
        };
        if is_closed && self.hold.is_none() {
            self.hold = Some(Hold::new(run.first, self.latest, run.since, now));
        }
        if is_long {
            self.pace.follow(self.noise.interrupt(), now);
            self.pace.ease(now);
        }
        if is_like_limit {
            self.pace.expect_demand(now + hint);
        }
        let may_be_window = self.pace.learned().is_some() && is_like_limit && is_current;
        let least = if may_be_window { self.pace.closed(run, hint, now) } else { 0.0 };
        if let Some(hold) = &mut self.hold {
            if may_be_window && self.pace.expects_opening(now - run.since) {
                hold.probe_sooner(now);
            }
            hold.failed(serial, hint, least, now);
            hold.is_throttled = is_throttled;
        }
    }

    /// Starts a pace. At first it is so slow that it does the work of a hold.
    fn search(&mut self, now: f64) {
        self.pace.start(now);
        self.noise.search(self.latest);
    }

    /// Takes a refusal of a paced attempt, and says whether nothing got through since the last.
    fn refused(&mut self, serial: u64, turn: Turn, now: f64) -> bool {
        let is_probe = self.hold.as_ref().is_some_and(|hold| hold.is_probe(serial));
        let mut advice = if self.hold.is_some() {
            Change::Cut
        } else {
            self.noise.failed_paced(serial, self.latest, turn.weight, now)
        };
        let finding = if advice == Change::Cut {
            self.pace.refused(turn, is_probe, now)
        } else {
            Finding::Nothing
        };
        if let (Finding::TooFast(accepted), None) = (&finding, &self.hold) {
            advice = self.noise.cut(serial, self.latest, *accepted, self.pace.rate(), now);
        }
        self.pace.follow(advice, now);
        matches!(finding, Finding::Closed)
    }

    /// When `caller` stops waiting for a service that has accepted nothing `since`.
    pub fn gives_up_at(&self, caller: &Caller, since: f64, hint: f64) -> f64 {
        // A loop of its own would sit out a hint before each of its retries.
        let hints = if hint <= caller.longest_hint.as_secs_f64() { hint } else { 0.0 };
        let patience = caller.patience.as_secs_f64().max(hints * f64::from(caller.retries));
        since.max(caller.standing.since.unwrap_or(since)) + patience
    }

    /// Puts off the end of a call's patience a little, if a probe that is out may end the hold.
    pub fn after_news(&self, end: f64) -> f64 {
        let news_by = self.hold.as_ref().and_then(Hold::news_by);
        news_by.map_or(end, |by| by.clamp(end, end + LONGEST_GAP))
    }

    /// Asked after `failed`, when the call's own rules allow a transient retry.
    pub fn objection_to_retry(
        &mut self,
        hint: Duration,
        caller: &Caller,
        now: f64,
    ) -> Option<Outcome> {
        let standing = caller.standing;
        let is_in_run = |run: &Run| {
            standing.failed.is_some_and(|(serial, _)| (run.first..=run.last).contains(&serial))
        };
        let run = self.runs.latest().filter(is_in_run).filter(|run| run.failures > 1);
        let since = self.hold.as_ref().map(|hold| hold.since).or(run.map(|run| run.since));
        let own_time = now + caller.skipped.unwrap_or_default().as_secs_f64() + ROUNDING;
        let is_starved = since.is_some_and(|since| {
            own_time >= self.after_news(self.gives_up_at(caller, since, hint.as_secs_f64()))
        });
        if self.breaker.refuses(now) {
            Some(Outcome::CircuitOpen)
        } else if !standing.is_excused {
            self.budget.as_mut().is_some_and(|budget| !budget.spend(now)).then_some(Outcome::Budget)
        } else {
            (is_starved || standing.is_hopeless()).then_some(Outcome::Exhausted)
        }
    }
}
