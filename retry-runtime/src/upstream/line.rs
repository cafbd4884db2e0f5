//! The callers who wait for a turn. Those with a deadline go first, the earliest first, and the others
//! in order of arrival. Probes and trials are the exception, since a bad job would spoil them.
//!
//! The first in line keeps time, takes its turn and wakes the next. A future can stop being polled,
//! as in a buffered stream, so the others keep a late alarm and pass one that does not come.

use std::{
    collections::{BTreeMap, BTreeSet},
    task::Waker,
};

use super::{
    caller::{Caller, ROUNDING},
    state::{State, WaitingFor},
};
use crate::rules::Refusal;

/// How long, in seconds, the others leave it to the first in line to take its turn.
const GRACE: f64 = 0.05;
/// One turn in this many stays with the callers who have no deadline.
const FAIR_TURN: u32 = 10;

/// The order of a time that is not negative.
type Time = u64;
/// A deadline, or `NEVER`, and a number of arrival.
type Rank = (Time, u64);
const NEVER: Time = f64::INFINITY.to_bits();

pub(super) struct Line {
    joined: u64,
    waiting: BTreeMap<Rank, Waiter>,
    by_suspicion: BTreeSet<(u64, Rank)>,
    by_patience: BTreeSet<(Time, Rank)>,
    by_start: BTreeSet<(Time, Rank)>,
    /// Turns in a row that went to callers with a deadline.
    hurried_turns: u32,
    to_wake: Vec<Waker>,
}

/// A caller's place. It keeps its rank even if it is passed.
pub(super) struct Place {
    rank: Rank,
    since: f64,
    /// After this, an attempt would be too late.
    start_by: f64,
    /// Who was first in line, and late, when it last looked.
    saw_late: Option<u64>,
}

struct Waiter {
    waker: Option<Waker>,
    alarm: f64,
    cost: Option<f32>,
    suspicion: u64,
    patience: Time,
    start_by: Time,
}

pub(super) enum Reply {
    Go { waited: bool },
    Refused(Refusal),
    AskAgainAt(f64),
}

impl Place {
    /// Whether a longer wait would leave too little time for a retry.
    pub fn is_pressed(&self, now: f64) -> bool {
        now - self.since > (self.start_by - self.since) / 4.0
    }
}

impl Line {
    pub const fn new() -> Self {
        Self {
            joined: 0,
            waiting: BTreeMap::new(),
            by_suspicion: BTreeSet::new(),
            by_patience: BTreeSet::new(),
            by_start: BTreeSet::new(),
            hurried_turns: 0,
            to_wake: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    /// About how long a call of this cost would wait at the back, outside a hold.
    pub fn wait(&self, state: &State, cost: Option<f64>, now: f64) -> f64 {
        (state.next_turn(cost, now).0 - now).max(0.0) + self.len() as f64 / state.pace.rate()
    }

    pub fn take_place(&mut self, caller: &Caller, state: &State, now: f64) -> Place {
        self.joined += 1;
        let start_by = caller.time_left.map_or(f64::INFINITY, |left| now + left.as_secs_f64());
        let deadline = caller.until_deadline.map(|left| left.as_secs_f64());
        // An attempt needs time to finish, even after a late timer, but a slow tail must not leave it no time to wait.
        let spare = |left: f64| match state.latency {
            Some((mean, deviation)) => {
                (left - mean - (4.0 * deviation).max(GRACE)).max((left - mean) / 2.0)
            }
            None if state.hold.is_some() => left / 2.0,
            None => left,
        };
        Place {
            rank: (deadline.map_or(NEVER, |left| (now + left).to_bits()), self.joined),
            since: now,
            start_by: deadline.map_or(start_by, |left| start_by.min(now + spare(left).max(0.0))),
            saw_late: None,
        }
    }

    pub fn leave(&mut self, place: &Place) {
        self.remove(place.rank);
    }

    pub fn ask(
        &mut self,
        place: &mut Place,
        caller: &Caller,
        waker: &Waker,
        state: &State,
        now: f64,
    ) -> Reply {
        self.leave(place);
        let last_call = match last_call(place, caller, state, self.len(), now) {
            Ok(time) => time,
            Err(reply) => return reply,
        };
        let (rank, patience, start_by) =
            (place.rank, caller.patience.as_secs_f64().to_bits(), place.start_by.to_bits());
        let suspicion = caller.standing.suspicion().into();
        self.waiting.insert(
            rank,
            Waiter { waker: None, alarm: 0.0, cost: caller.cost, suspicion, patience, start_by },
        );
        self.by_suspicion.insert((suspicion, rank));

        let (mut first, mut turn) = self.next_turn(state, now).unwrap_or((rank, now));
        let late = Some(first.1).filter(|_| first != rank && now - turn >= GRACE);
        while late.is_some() && late == place.saw_late && first != rank {
            // Those who are still being polled come straight back to their places.
            let waker = self.remove(first);
            self.to_wake.extend(waker);
            (first, turn) = self.next_turn(state, now).unwrap_or((rank, now));
        }
        place.saw_late = late;

        let alarm = if first == rank && turn <= now + ROUNDING {
            self.remove(rank);
            self.hurried_turns =
                if rank.0 == NEVER { 0 } else { self.hurried_turns.saturating_add(1) };
            return Reply::Go { waited: now > place.since };
        } else if now + ROUNDING >= place.start_by {
            self.remove(rank);
            return Reply::Refused(Refusal::OutOfTime);
        } else if first == rank {
            turn
        } else if late.is_some() {
            now + GRACE
        } else {
            let ahead = rank.1.abs_diff(first.1).min(self.waiting.len() as u64) as f64;
            // The longer it has waited the later its alarm, so it wakes only a few times.
            turn.max(now) + ahead / state.pace.rate() + GRACE.max((now - place.since) / 2.0)
        };
        let alarm = alarm.min(last_call);
        self.waiting
            .entry(rank)
            .and_modify(|own| (own.waker, own.alarm) = (Some(waker.clone()), alarm));
        self.by_patience.extend(state.hold.is_none().then_some((patience, rank)));
        self.by_start.extend((start_by != NEVER).then_some((start_by, rank)));
        Reply::AskAgainAt(alarm)
    }

    /// Who is first in line, and when its turn is.
    fn next_turn(&self, state: &State, now: f64) -> Option<(Rank, f64)> {
        let (rank, waiter) = self.first(state, now)?;
        Some((rank, state.next_turn(waiter.cost.map(f64::from), now).0))
    }

    /// Who is best placed to show whether the service accepts calls.
    fn probe(&self, state: &State) -> Option<&Rank> {
        // The newest of those who have not failed is the least likely to belong to a run of bad jobs.
        let untried = self.by_suspicion.range(..(1, (0, 0))).next_back();
        let tried = self.by_suspicion.range((1, (0, 0))..).next();
        // All of them may be bad, so every other probe is the least suspect of the rest.
        let is_second = state.hold.as_ref().is_some_and(|hold| hold.probes % 2 == 1);
        if is_second { tried.or(untried) } else { untried.or(tried) }.map(|(_, rank)| rank)
    }

    fn first(&self, state: &State, now: f64) -> Option<(Rank, &Waiter)> {
        let is_hurried = || self.waiting.first_key_value().is_some_and(|(rank, _)| rank.0 != NEVER);
        let asks = state.hold.is_some() || state.is_exploring(now) && !is_hurried();
        let probe = asks.then(|| self.probe(state)).flatten();
        let fair =
            (self.hurried_turns + 1 >= FAIR_TURN).then(|| self.waiting.range((NEVER, 0)..).next());
        let chosen = probe.and_then(|rank| self.waiting.get_key_value(rank)).or(fair.flatten());
        chosen.or(self.waiting.first_key_value()).map(|(rank, waiter)| (*rank, waiter))
    }

    pub fn waiting_for(&self, state: &State, now: f64) -> Option<WaitingFor> {
        let first =
            self.first(state, now).map(|(_, it)| state.next_turn(it.cost.map(f64::from), now).1);
        first.or(state.hold.as_ref().map(|_| WaitingFor::Recovery))
    }

    /// Those who should ask again sooner than they know.
    pub fn take_wakers(&mut self, state: &State, now: f64) -> Vec<Waker> {
        let Some((first, turn)) = self.next_turn(state, now) else {
            return std::mem::take(&mut self.to_wake);
        };
        // Patience that will run out before the next probe needs an alarm of its own.
        while let Some(hold) = &state.hold
            && let Some(&(patience, rank)) = self.by_patience.first()
            && hold.since + f64::from_bits(patience) <= turn
        {
            self.by_patience.pop_first();
            self.wake(rank);
        }
        // As the first to be too late leaves, the next is looked at.
        if let Some(&(start_by, rank)) = self.by_start.first()
            && earliest_turn(state, now) > f64::from_bits(start_by) + ROUNDING
        {
            self.wake(rank);
        }
        if self.waiting[&first].alarm > turn || state.breaker.refuses(now) {
            self.wake(first);
        }
        std::mem::take(&mut self.to_wake)
    }

    fn wake(&mut self, rank: Rank) {
        self.to_wake.extend(self.waiting.get_mut(&rank).and_then(|waiter| waiter.waker.take()));
    }

    fn remove(&mut self, rank: Rank) -> Option<Waker> {
        let waiter = self.waiting.remove(&rank)?;
        self.by_suspicion.remove(&(waiter.suspicion, rank));
        self.by_patience.remove(&(waiter.patience, rank));
        self.by_start.remove(&(waiter.start_by, rank));
        waiter.waker
    }
}

/// No turn can come before this. In a hold, one can at any time.
fn earliest_turn(state: &State, now: f64) -> f64 {
    if state.hold.is_some() { 0.0 } else { state.next_turn(Some(0.0), now).0 }
}

/// The time at which a caller will stop waiting, or what it does if that has come.
fn last_call(
    place: &Place,
    caller: &Caller,
    state: &State,
    others: usize,
    now: f64,
) -> Result<f64, Reply> {
    if state.breaker.refuses(now) {
        return Err(Reply::Refused(Refusal::CircuitOpen));
    }
    let Some(hold) = &state.hold else {
        let is_late = earliest_turn(state, now) > place.start_by.max(now) + ROUNDING;
        return if is_late { Err(Reply::Refused(Refusal::OutOfTime)) } else { Ok(place.start_by) };
    };
    // It would take a probe's place and send nothing.
    if now + ROUNDING >= f64::from_bits(place.rank.0) {
        return Err(Reply::Refused(Refusal::OutOfTime));
    }
    let since = hold.since.max(caller.standing.since.unwrap_or(place.since));
    let patient_until = state.gives_up_at(caller, since, hold.hint);
    // Early enough that a late timer still finds it in time.
    let end = patient_until.min(place.start_by - GRACE);
    let is_hopeless = !caller.is_first && hold.hinted_until() > place.start_by;
    if now + ROUNDING < end && !is_hopeless {
        return Ok(end);
    }
    // It gives up only on its own evidence, and on news from the second half of its wait.
    let is_stale = hold.last_probe < f64::midpoint(since, end) && hold.hinted_until() <= now;
    // Where there is a limit, that may explain a failure from before the probes.
    let is_evidence = |serial| {
        if state.pace.learned().is_some() { hold.is_probe(serial) } else { serial >= hold.first }
    };
    let is_untried = !caller.standing.failed.is_some_and(|(serial, _)| is_evidence(serial));
    let after_news = state.after_news(patient_until);
    let until_room = state.pace.known_turn().max(state.stated.known_turn()) - now;
    match is_untried && !is_hopeless || is_stale {
        // A known rate holds even now. Those who wait for it come back one by one.
        true if until_room > ROUNDING => {
            let wait = until_room * (1 + place.rank.1 % (others as u64 + 1)) as f64;
            Ok((now + wait).min(place.start_by))
        }
        true => Err(Reply::Go { waited: false }),
        false if end < patient_until => Err(Reply::Refused(Refusal::OutOfTime)),
        false if now + ROUNDING < after_news && !is_hopeless => Ok(after_news.min(place.start_by)),
        false => Err(Reply::Refused(Refusal::Unavailable)),
    }
}
