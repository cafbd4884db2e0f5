//! Waiting for a turn: the only part of an upstream that sleeps.

use std::{
    future::poll_fn,
    pin::pin,
    task::{Poll, Waker},
    time::Duration,
};

use super::{
    Shared, Upstream,
    caller::{Caller, Ticket},
    line::{Place, Reply},
    state::Limits,
};
use crate::{
    rules::Refusal,
    time::{Clock, FOREVER},
};

/// Gives up its place in line when dropped.
struct Waiting<'a> {
    upstream: &'a Upstream,
    clock: Clock,
    place: Option<Place>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some(place) = &self.place {
            self.upstream.update(self.clock, |shared| shared.line.leave(place));
        }
    }
}

impl Upstream {
    /// Waits until an attempt may start.
    pub(crate) async fn enter(&self, caller: Caller) -> Result<Ticket, Refusal> {
        let mut waiting = Waiting { upstream: self, clock: caller.clock, place: None };
        let mut timer = pin!(None);
        poll_fn(|cx| {
            let (reply, now) = self.update(caller.clock, |shared| {
                (shared.ask(caller, &mut waiting.place, cx.waker()), shared.now())
            });
            let wait = match reply {
                Reply::Done(answer) => {
                    waiting.place = None;
                    return Poll::Ready(answer);
                }
                Reply::AskAgainAt(alarm) => duration(alarm - now),
            };
            timer.set(Some(caller.clock.sleep(wait)));
            if timer.as_mut().as_pin_mut().is_some_and(|timer| timer.poll(cx).is_ready()) {
                cx.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await
    }
}

impl Shared {
    fn ask(&mut self, caller: Caller, place: &mut Option<Place>, waker: &Waker) -> Reply {
        let now = self.now();
        let start_by = self.elapsed.saturating_add(caller.time_left.unwrap_or(Duration::MAX));
        let limits = Limits { patience: caller.patience, start_by };
        if caller.skip_waits {
            if let Some(refusal) = self.state.refusal(limits, now) {
                return Reply::Done(Err(refusal));
            }
            let wait = self.until_next_turn();
            self.skip(wait);
            return Reply::Done(Ok(self.state.admit(!wait.is_zero(), self.now())));
        }
        let place = place.get_or_insert_with(|| self.line.take_place(limits, now));
        self.line.ask(place, waker, &mut self.state, now)
    }

    pub(super) fn until_next_turn(&self) -> Duration {
        duration(self.state.next_turn() - self.now())
    }

    /// Moves time on for a call inside `no_wait`, so that hints pass and patience still runs out.
    pub(super) fn skip(&mut self, wait: Duration) {
        self.elapsed = self.elapsed.saturating_add(wait);
    }
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(FOREVER)
}
