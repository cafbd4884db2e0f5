//! Waiting for a turn: the only part of an upstream that sleeps.

use std::{future::poll_fn, pin::pin, task::Poll, time::Duration};

use super::{Caller, Refusal, Shared, Upstream, line::Answer};
use crate::clock::{Clock, FOREVER};

/// A place in line, given up when dropped.
struct Place<'a> {
    upstream: &'a Upstream,
    clock: Clock,
    number: u64,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.upstream.update(self.clock, |shared| shared.line.leave(self.number));
    }
}

impl Upstream {
    /// Waits until an attempt may start.
    pub(crate) async fn enter(&self, caller: Caller) -> Answer {
        let number = match self.update(caller.clock, |shared| shared.arrive(caller)) {
            Ok(answer) => return answer,
            Err(number) => number,
        };
        let place = Place { upstream: self, clock: caller.clock, number };
        let mut timer = pin!(None);
        let answer = poll_fn(|cx| {
            let asked = self.update(caller.clock, |Shared { line, state, now, .. }| {
                line.ask(number, cx.waker(), state, *now).map_err(|alarm| alarm - *now)
            });
            let wait = match asked {
                Ok(answer) => return Poll::Ready(answer),
                Err(seconds) => Duration::try_from_secs_f64(seconds).unwrap_or(FOREVER),
            };
            timer.set(Some(caller.clock.sleep(wait.max(Duration::from_micros(1)))));
            if timer.as_mut().as_pin_mut().is_some_and(|timer| timer.poll(cx).is_ready()) {
                cx.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await;
        // The answer took it out of the line, so there is nothing to give up.
        std::mem::forget(place);
        answer
    }
}

impl Shared {
    /// An answer at once, or else a place in line.
    fn arrive(&mut self, caller: Caller) -> Result<Answer, u64> {
        self.line.advance(&mut self.state, self.now);
        let wait = self.state.next_turn() - self.now;
        if let Some(refusal) = self.state.refusal(caller.patience.as_secs_f64(), self.now) {
            Ok(Err(refusal))
        } else if wait <= 0.0 {
            Ok(Ok(self.state.admit(false, self.now)))
        } else if caller.time_left.is_some_and(|left| wait > left.as_secs_f64()) {
            Ok(Err(Refusal::OutOfTime))
        } else if caller.skip_waits {
            self.now = self.state.next_turn();
            Ok(Ok(self.state.admit(true, self.now)))
        } else {
            Err(self.line.join(caller.patience))
        }
    }
}
