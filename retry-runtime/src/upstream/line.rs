//! The callers who wait for a turn, first come first served.
//!
//! The first in line keeps time, takes its turn and wakes the next. A future can stop being polled,
//! as in a buffered stream, so the others keep a late alarm and pass one that does not come.

use std::{
    collections::{BTreeMap, BTreeSet},
    task::Waker,
    time::Duration,
};

use super::{Refusal, Ticket, state::State};

/// How long, in seconds, the others leave it to the first in line to take its turn.
const GRACE: f64 = 0.05;

pub(super) struct Line {
    joined: u64,
    waiting: BTreeMap<u64, Waiter>,
    by_patience: BTreeSet<(Duration, u64)>,
    to_wake: Vec<Waker>,
}

/// A caller's place. It keeps its number even if it is passed.
pub(super) struct Place {
    number: u64,
    patience: Duration,
    since: f64,
    /// Who was first in line, and late, when it last looked.
    saw_late: Option<u64>,
}

struct Waiter {
    patience: Duration,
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
            to_wake: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(super) fn take_place(&mut self, patience: Duration, now: f64) -> Place {
        self.joined += 1;
        Place { number: self.joined, patience, since: now, saw_late: None }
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
        if let Some(refusal) = state.refusal(place.patience.as_secs_f64(), now) {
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
        let waiter = Waiter { patience: place.patience, waker: Some(waker.clone()), alarm };
        self.waiting.insert(place.number, waiter);
        self.by_patience.insert((place.patience, place.number));
        Reply::AskAgainAt(alarm)
    }

    /// Those who should ask again sooner than they know.
    pub(super) fn take_wakers(&mut self, state: &State, now: f64) -> Vec<Waker> {
        if let Some((patience, least_patient)) = self.by_patience.first()
            && state.refusal(patience.as_secs_f64(), now).is_some()
        {
            self.to_wake.extend(self.waiting.get_mut(least_patient).and_then(|it| it.waker.take()));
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
        self.by_patience.remove(&(waiter.patience, number));
        waiter.waker
    }
}
