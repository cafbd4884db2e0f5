//! The steps of the loop, and the errors and the value that pass through them.

use std::{error::Error, fmt::Display, mem::ManuallyDrop, pin::Pin, sync::Arc};

use super::{
    attempt::InAttempt,
    failure::Failed,
    holder::Holder,
    live::Live,
    past::{Past, Retrying},
    state::{CallState, Describe, Stage},
};
use crate::{
    context::{self, blocking, in_attempt},
    model::{Classify, Interrupted, Verdict},
    record::causes::Chain,
    rules::{Decision, Reported, Settings},
    time::{CancellationToken, Clock, Limit},
    upstream::Upstream,
};

/// One call. `V` and `E` hold its value and its errors while it waits, if they can.
pub struct Call<D: Describe, V, E> {
    pub(super) state: CallState<D>,
    held: ManuallyDrop<Option<Box<Held<V, E>>>>,
}

struct Held<V, E> {
    value: V,
    errors: [E; 2],
}

/// How a function's errors are made from `Interrupted`, if its options need that.
pub(super) type Interrupt<E> = Option<fn(Interrupted) -> <E as Holder>::Item>;
type Finished<V, E> = Option<Result<<V as Holder>::Item, <E as Holder>::Item>>;

impl<D: Describe, V: Holder, E: Holder> Call<D, V, E> {
    #[inline(always)]
    pub(crate) fn new(described: D) -> Self {
        Self { state: CallState::new(described), held: ManuallyDrop::new(None) }
    }

    #[cfg(feature = "middleware")]
    pub(crate) fn state(&mut self) -> &mut CallState<D> {
        &mut self.state
    }

    /// What `attempt!()` and `feedback!()` read.
    #[inline(always)]
    pub fn past(&self) -> Option<Arc<Past>> {
        self.state.past().cloned()
    }

    /// False only before a first attempt that nothing holds back, which then has its upstream's serial.
    #[inline(always)]
    pub fn must_pause(&mut self, live: Live<'_>) -> bool {
        let is_admitted = |upstream: &Upstream, serial: &mut u32| {
            !(context::has_logs() && upstream.health.is_failing())
                && upstream.try_enter().map(|own| *serial = own).is_some()
        };
        self.state.progress.is_some()
            || self.state.keeps_books()
            || live.is_cancelled()
            || live.upstream.is_some_and(|upstream| !is_admitted(upstream, &mut self.state.serial))
    }

    /// Waits until the next attempt may start, or gives the call's result if there is to be none. It
    /// is boxed, so that it takes no room in the function's future.
    #[cold]
    #[inline(never)]
    pub fn pause<'a>(
        &'a mut self,
        live: Live<'a>,
        interrupt: Interrupt<E>,
    ) -> Pin<Box<impl Future<Output = Finished<V, E>> + use<'a, D, V, E>>> {
        Box::pin(async move {
            if self.state.stage == Stage::Waiting {
                // Boxed again, as most waiting calls need room only for a timer.
                let refusal = if let Some(seat) = self.state.begin_wait(live) {
                    Box::pin(self.state.wait_or_step_aside(seat, live)).await
                } else if live.cancel.is_some() || live.upstream.is_some() {
                    Box::pin(self.state.take_turn(live)).await
                } else {
                    self.state.back_off(None).await;
                    None
                };
                if self.state.keeps_books() && refusal.is_none() && !live.is_cancelled() {
                    Box::pin(self.state.write_down_and_wait()).await;
                }
                self.state.start_or_stop(live, refusal);
            }
            if self.state.has_unstored() {
                Box::pin(self.state.unstored().wait()).await;
            }
            if self.state.stage == Stage::Delivering {
                self.state.stage = Stage::Ended;
                return self.held().value.take().map(Ok);
            }
            self.reported(None, interrupt).map(Err)
        })
    }

    /// [`pause`](Self::pause), for a function whose retries are off, and so whose call has ended.
    pub async fn finish(&mut self) -> Result<V::Item, E::Item> {
        self.pause(Live::NONE, None)
            .await
            .expect("with retries off, the first attempt ends the call")
    }

    #[inline(always)]
    pub fn attempt<F>(&mut self, body: F) -> InAttempt<'_, D, F> {
        self.state.stage = Stage::Attempting;
        InAttempt { call: &mut self.state, body }
    }

    #[inline(always)]
    pub fn attempt_blocking<R>(&mut self, body: impl FnOnce() -> R) -> R {
        let effect = Some(self.state.settings().effect);
        in_attempt(self.attempt(()).call, || blocking(effect, body))
    }

    /// Runs the part of an attempt that comes before its future.
    pub(crate) fn attempt_begins<R>(&mut self, work: impl FnOnce() -> R) -> R {
        in_attempt(self.attempt(()).call, work)
    }

    /// An attempt under `timeout`, `deadline` and `cancel`.
    #[inline(always)]
    pub fn attempt_limited<'c, F>(
        &mut self,
        cancel: Option<&'c CancellationToken>,
        body: F,
    ) -> InAttempt<'_, D, Limit<'c, F>> {
        let limited = self.limited(cancel, body);
        self.attempt(limited)
    }

    #[inline(always)]
    pub(super) fn limited<'c, F>(
        &self,
        cancel: Option<&'c CancellationToken>,
        body: F,
    ) -> Limit<'c, F> {
        let state = &self.state;
        let &Settings { timeout, effect, clock, .. } = state.settings();
        let left = state.until_deadline(|| state.now());
        let time = (left.zip(Some(Interrupted::Deadline)).into_iter())
            .chain(timeout.zip(Some(Interrupted::Timeout)))
            .min_by_key(|(allowed, _)| *allowed);
        // Cancellation lets an effect finish.
        Limit::new(body, clock, time, cancel.filter(|_| !effect.is_unrepeatable()))
    }

    /// The result of an attempt that a limit has ended.
    #[cold]
    pub fn interrupted<T>(
        &mut self,
        why: Interrupted,
        interrupt: fn(Interrupted) -> E::Item,
    ) -> Result<T, E::Item> {
        self.state.stage = Stage::Interrupted(why);
        Err(interrupt(why))
    }

    /// Takes a success. False if there are records to wait for, so that the call must `hold` the value.
    #[inline(always)]
    pub fn succeeded(&mut self, live: Live<'_>) -> bool {
        self.state.succeeded(live);
        !(self.state.is_eventful && self.must_hold_value())
    }

    #[cold]
    #[inline(never)]
    pub fn hold(&mut self, value: V::Item) {
        self.held().value.put(value);
    }

    #[cold]
    #[inline(never)]
    fn must_hold_value(&mut self) -> bool {
        if V::CAN_HOLD && self.state.has_unstored() {
            self.state.stage = Stage::Delivering;
            return true;
        }
        self.state.block_until_stored(self.state.settings().clock);
        false
    }

    /// Takes a failure, and gives the call's error if the call is over and has nothing to wait for.
    #[cold]
    #[inline(never)]
    pub fn failed(
        &mut self,
        error: E::Item,
        classify: impl Fn(&E::Item) -> Verdict,
        source: impl Fn(&E::Item) -> Option<&(dyn Error + 'static)>,
        live: Live<'_>,
        interrupt: Interrupt<E>,
        mut on_retry: impl FnMut(&E::Item, &Retrying<'_>),
    ) -> Option<E::Item>
    where
        E::Item: Display,
    {
        let verdict = &match self.state.stage {
            Stage::Interrupted(interrupted) => interrupted.classify(),
            _ => classify(&error),
        };
        let was_polled = self.state.settings().clock == Clock::Async;
        let chain = Chain { error: &error, source: source(&error) };
        let failed = Failed { error: chain, verdict, was_polled, can_hold: E::CAN_HOLD };
        let (decision, slot, weighed) = self.state.failed(&failed, live);
        if let Decision::Retry(wait) = decision {
            on_retry(&error, &self.state.retrying(&weighed, wait));
        }
        let unheld = slot.and_then(|slot| self.held().errors[slot as usize].put(error));
        if matches!(decision, Decision::Retry(_)) || E::CAN_HOLD && self.state.has_unstored() {
            return None;
        }
        self.state.block_until_stored(self.state.settings().clock);
        self.reported(unheld, interrupt)
    }

    /// The error for the caller, if the call has stopped. `unheld` is one that could not be held.
    fn reported(&mut self, unheld: Option<E::Item>, interrupt: Interrupt<E>) -> Option<E::Item> {
        let error = match self.state.stop()?.1 {
            Reported::Kept(slot) => unheld.or_else(|| self.held().errors[slot as usize].take()),
            Reported::Interrupted(interrupted) => interrupt.map(|convert| convert(interrupted)),
        };
        Some(error.expect("a call holds or converts every error that it can report"))
    }

    fn held(&mut self) -> &mut Held<V, E> {
        self.held.get_or_insert_with(|| Box::new(Held { value: V::EMPTY, errors: [E::EMPTY; 2] }))
    }

    pub fn check_hook(&self, _on_retry: impl FnMut(&E::Item, &Retrying<'_>)) {}

    /// `Ok`, as a method: once rustc has refused the return type, it says no more about the call.
    #[inline(always)]
    pub const fn ok(&self, value: V::Item) -> Result<V::Item, E::Item> {
        Ok(value)
    }

    /// `Err`, likewise.
    #[inline(always)]
    pub const fn err(&self, error: E::Item) -> Result<V::Item, E::Item> {
        Err(error)
    }
}

impl<D: Describe, V, E> Drop for Call<D, V, E> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.state.is_eventful {
            self.held.take();
        }
    }
}
