//! Waiting for a turn: the only part of an upstream that sleeps.

use std::{
    future::poll_fn,
    pin::pin,
    sync::atomic::Ordering::Relaxed,
    task::{Poll, Waker},
    time::Duration,
};

use super::{
    caller::{Caller, Turn},
    handle::{Locked, Upstream},
    line::{Place, Reply},
    state::{Entry, State},
};
use crate::{
    rules::Refusal,
    time::{Clock, FOREVER},
};

/// An attempt's serial and its turn, or why it may not start.
type Answer = Result<(u32, Option<Turn>), Refusal>;

/// Gives up its place in line when dropped.
struct Waiting<'a> {
    upstream: &'a Upstream,
    clock: Clock,
    place: Option<Place>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some(place) = &self.place {
            self.upstream.update(self.clock, |locked| locked.line.leave(place));
        }
    }
}

impl Upstream {
    /// Waits until an attempt may start.
    pub(crate) async fn enter(&self, caller: &mut Caller) -> Answer {
        if let Some(serial) = self.try_enter() {
            return Ok((serial, None));
        }
        let mut waiting = Waiting { upstream: self, clock: caller.clock, place: None };
        let mut timer = pin!(None);
        poll_fn(|cx| {
            let clock = caller.clock;
            let wait = match self
                .update(clock, |locked| self.ask(locked, caller, &mut waiting.place, cx.waker()))
            {
                Ok(answer) => {
                    waiting.place = None;
                    return Poll::Ready(answer);
                }
                Err(wait) => wait,
            };
            timer.set(Some(clock.sleep(wait)));
            if timer.as_mut().as_pin_mut().is_some_and(|timer| timer.poll(cx).is_ready()) {
                cx.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await
    }

    /// Gives the answer, or the time until the caller should ask again.
    fn ask(
        &self,
        locked: &mut Locked,
        caller: &mut Caller,
        place: &mut Option<Place>,
        waker: &Waker,
    ) -> Result<Answer, Duration> {
        let &mut Locked { ref mut state, ref mut line, now, .. } = locked;
        let next_serial = || self.sent.fetch_add(1, Relaxed) + 1;
        if caller.skipped.is_some() {
            // It neither waits nor takes a turn from those who do.
            if state.breaker.refuses(now) {
                return Ok(Err(Refusal::CircuitOpen));
            }
            let serial = next_serial();
            state.breaker.sent(serial, now);
            return Ok(Ok((serial as u32, None)));
        }
        let cost = caller.cost.map(f64::from);
        let place = place.get_or_insert_with(|| {
            caller.standing.since.get_or_insert(now);
            cost.filter(|_| caller.is_first)
                .into_iter()
                .for_each(|cost| state.pace.note_cost(cost));
            line.take_place(caller, state, now)
        });
        if place.is_pressed(now) {
            state.note_urgency(now);
        }
        let admit = |state: &mut State, entry| {
            state.latest = next_serial();
            Ok(Ok((state.latest as u32, Some(state.admit(cost, entry, now)))))
        };
        // A first attempt takes a saved turn early, to leave time for a retry.
        let turn = now + line.wait(state, cost, now);
        if caller.is_first && place.is_pressed(turn) && state.has_saved(cost, now) {
            line.leave(place);
            return admit(state, Entry::Saved);
        }
        let entry = match line.ask(place, caller, waker, state, now) {
            Reply::Go { waited } => Entry::InTurn { waited },
            Reply::Refused(Refusal::OutOfTime) if state.has_saved(cost, now) => Entry::Saved,
            Reply::Refused(Refusal::OutOfTime) => {
                state.note_urgency(now);
                if !state.hurry(now) {
                    return Ok(Err(Refusal::OutOfTime));
                }
                Entry::InTurn { waited: true }
            }
            Reply::Refused(refusal) => return Ok(Err(refusal)),
            Reply::AskAgainAt(alarm) => {
                return Err(Duration::try_from_secs_f64((alarm - now).max(0.0)).unwrap_or(FOREVER));
            }
        };
        admit(state, entry)
    }
}
