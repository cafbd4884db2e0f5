//! The callers who wait for a turn, first come first served.
//!
//! Whoever touches the upstream serves the line, so it never depends on one future being polled.

use std::{
    collections::{BTreeMap, BTreeSet},
    task::Waker,
    time::Duration,
};

use super::{Refusal, Ticket, state::State};

/// How long, in seconds, the others leave it to the first in line to keep time.
const GRACE: f64 = 0.05;

pub(super) type Answer = Result<Ticket, Refusal>;

pub(super) struct Line {
    joined: u64,
    waiting: BTreeMap<u64, Waiter>,
    by_patience: BTreeSet<(Duration, u64)>,
    answers: BTreeMap<u64, Answer>,
    wakers: Vec<Waker>,
}

struct Waiter {
    patience: Duration,
    waker: Option<Waker>,
    /// When its own timer will wake it.
    alarm: f64,
}

impl Line {
    pub(super) const fn new() -> Self {
        Self {
            joined: 0,
            waiting: BTreeMap::new(),
            by_patience: BTreeSet::new(),
            answers: BTreeMap::new(),
            wakers: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(super) fn join(&mut self, patience: Duration) -> u64 {
        self.joined += 1;
        self.waiting.insert(self.joined, Waiter { patience, waker: None, alarm: f64::INFINITY });
        self.by_patience.insert((patience, self.joined));
        self.joined
    }

    pub(super) fn leave(&mut self, place: u64) {
        self.remove(place);
        self.answers.remove(&place);
    }

    /// The answer for `place`, or else the time at which it should ask again.
    pub(super) fn ask(
        &mut self,
        place: u64,
        waker: &Waker,
        state: &mut State,
        now: f64,
    ) -> Result<Answer, f64> {
        if let Some(waiter) = self.waiting.get_mut(&place) {
            waiter.waker = None;
        }
        self.advance(state, now);
        if let Some(answer) = self.answers.remove(&place) {
            return Ok(answer);
        }
        let first = self.waiting.first_key_value().map_or(place, |(first, _)| *first);
        let ahead = (place - first).min(self.waiting.len() as u64) as f64;
        let grace = if place == first { 0.0 } else { GRACE };
        let alarm = state.next_turn().max(now) + ahead / state.pace.rate() + grace;
        if let Some(waiter) = self.waiting.get_mut(&place) {
            (waiter.waker, waiter.alarm) = (Some(waker.clone()), alarm);
        }
        Err(alarm)
    }

    /// Answers everyone who can be answered, and returns those to wake.
    pub(super) fn serve(&mut self, state: &mut State, now: f64) -> Vec<Waker> {
        self.advance(state, now);
        if let Some(mut first) = self.waiting.first_entry()
            && first.get().alarm > state.next_turn()
        {
            self.wakers.extend(first.get_mut().waker.take());
        }
        std::mem::take(&mut self.wakers)
    }

    pub(super) fn advance(&mut self, state: &mut State, now: f64) {
        while let Some(&(patience, least_patient)) = self.by_patience.first() {
            let (place, answer) = if let Some(refusal) = state.refusal(patience.as_secs_f64(), now)
            {
                (least_patient, Err(refusal))
            } else if let Some((&first, _)) = self.waiting.first_key_value()
                && state.next_turn() <= now
            {
                (first, Ok(state.admit(true, now)))
            } else {
                return;
            };
            let waker = self.remove(place);
            self.wakers.extend(waker);
            self.answers.insert(place, answer);
        }
    }

    fn remove(&mut self, place: u64) -> Option<Waker> {
        let waiter = self.waiting.remove(&place)?;
        self.by_patience.remove(&(waiter.patience, place));
        waiter.waker
    }
}
