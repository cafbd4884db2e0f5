//! The callers who wait for a turn, first come first served.
//!
//! The first in line keeps time, takes its turn and wakes the next. A future can stop being polled,
//! as in a buffered stream, so the others keep a late alarm and pass one that does not come.

use std::{
    collections::{BTreeMap, BTreeSet},
    task::Waker,
    time::Duration,
};

use super::{
    caller::Ticket,
    state::{Limits, State},
};
use crate::rules::Refusal;

/// How long, in seconds, the others leave it to the first in line to take its turn.
const GRACE: f64 = 0.05;

pub(super) struct Line {
    joined: u64,
    waiting: BTreeMap<u64, Waiter>,
    by_patience: BTreeSet<(Duration, u64)>,
    by_start: BTreeSet<(Duration, u64)>,
    to_wake: Vec<Waker>,
}

/// A caller's place. It keeps its number even if it is passed.
pub(super) struct Place {
    number: u64,
    limits: Limits,
    since: f64,
    /// Who was first in line, and late, when it last looked.
    saw_late: Option<u64>,
}

struct Waiter {
    limits: Limits,
    waker: Option<Waker>,
    alarm: f64,
}

pub(super) enum Reply {
    Done(Result<Ticket, Refusal>),
    AskAgainAt(f64),
}

impl Line {
    pub(super) const fn new() -> Self {
        Self {
            joined: 0,
            waiting: BTreeMap::new(),
            by_patience: BTreeSet::new(),
            by_start: BTreeSet::new(),
            to_wake: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(super) fn take_place(&mut self, limits: Limits, now: f64) -> Place {
        self.joined += 1;
        Place { number: self.joined, limits, since: now, saw_late: None }
    }

    pub(super) fn leave(&mut self, place: &Place) {
        self.remove(place.number);
    }

    pub(super) fn ask(
        &mut self,
        place: &mut Place,
        waker: &Waker,
        state: &mut State,
        now: f64,
    ) -> Reply {
        self.leave(place);
        if let Some(refusal) = state.refusal(place.limits, now) {
            return Reply::Done(Err(refusal));
        }
        let turn = state.next_turn();
        let late = self.first_ahead_of(place).filter(|_| now - turn >= GRACE);
        if late.is_some() && late == place.saw_late {
            // Those who are still being polled come straight back to their places.
            while let Some(ahead) = self.first_ahead_of(place) {
                let waker = self.remove(ahead);
                self.to_wake.extend(waker);
            }
        }
        place.saw_late = late;

        let alarm = match self.first_ahead_of(place) {
            None if state.is_due(now) => {
                return Reply::Done(Ok(state.admit(now > place.since, now)));
            }
            None => turn,
            Some(_) if late.is_some() => now + GRACE,
            Some(first) => {
                let ahead = (place.number - first).min(self.waiting.len() as u64) as f64;
                // The longer it has waited the later its alarm, so it wakes only a few times.
                turn.max(now) + ahead / state.pace.rate() + GRACE.max((now - place.since) / 2.0)
            }
        };
        let waiter = Waiter { limits: place.limits, waker: Some(waker.clone()), alarm };
        self.waiting.insert(place.number, waiter);
        self.by_patience.insert((place.limits.patience, place.number));
        self.by_start.insert((place.limits.start_by, place.number));
        Reply::AskAgainAt(alarm)
    }

    /// Those who should ask again sooner than they know.
    pub(super) fn take_wakers(&mut self, state: &State, now: f64) -> Vec<Waker> {
        // The first to be refused for each limit. As it leaves, the next is looked at.
        for (_, number) in self.by_patience.first().into_iter().chain(self.by_start.first()) {
            if let Some(waiter) = self.waiting.get_mut(number)
                && state.refusal(waiter.limits, now).is_some()
            {
                self.to_wake.extend(waiter.waker.take());
            }
        }
        if let Some(mut first) = self.waiting.first_entry()
            && first.get().alarm > state.next_turn()
        {
            self.to_wake.extend(first.get_mut().waker.take());
        }
        std::mem::take(&mut self.to_wake)
    }

    fn first_ahead_of(&self, place: &Place) -> Option<u64> {
        self.waiting.keys().next().copied().filter(|first| *first < place.number)
    }

    fn remove(&mut self, number: u64) -> Option<Waker> {
        let waiter = self.waiting.remove(&number)?;
        self.by_patience.remove(&(waiter.limits.patience, number));
        self.by_start.remove(&(waiter.limits.start_by, number));
        waiter.waker
    }
}
