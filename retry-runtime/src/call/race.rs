//! A hedged attempt: the body, and the twins that are started beside it while it is slow.
//!
//! The loop makes each of them, since a closure that did would have to borrow the arguments:
//!
//! ```text
//! let mut race = pin!(Race::new(hedge));
//! loop {
//!     match call.race(race.as_mut(), live, ..).await {
//!         Step::Start => call.start(race.as_mut(), live, cancel, async move { body }),
//!         Step::Lost(error) => call.lost(race.as_mut(), error, ..),
//!         Step::Ended(result) => break result,
//!     }
//! }
//! ```

use std::{
    error::Error,
    fmt::Display,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use super::{
    driver::{Call, Interrupt},
    holder::Holder,
    live::Live,
    sharing::address,
    state::{CallState, Describe, Stage},
};
use crate::{
    context::in_attempt,
    model::{Class, Classify, Interrupted, Verdict},
    record::{causes::Chain, telemetry},
    time::{CancellationToken, Instant, Limit, Timer, after},
    upstream::{Hedge, Hedges, Racing},
};

/// A twin can hang too.
const MOST_TWINS: u32 = 3;
/// Timers are no finer than this.
const SHORTEST_DELAY: Duration = Duration::from_millis(1);
/// While the delay is still being learned, it is looked up again after this, or a quarter of the attempt's age.
const LOOK_AGAIN: Duration = Duration::from_millis(10);

static WITHOUT_UPSTREAM: Hedges = Hedges::new();

pub enum Step<T, E> {
    Start,
    /// One has failed, and another is still running.
    Lost(E),
    Ended(Result<T, E>),
}

pin_project_lite::pin_project! {
    #[project = Runners]
    pub struct Race<'c, F> {
        #[pin]
        first: Option<Limit<'c, F>>,
        // Each with its serial, like `first_serial`.
        twins: Vec<(u32, Pin<Box<Limit<'c, F>>>)>,
        first_serial: u32,
        #[pin]
        timer: Option<Timer>,
        hedge: Hedge,
        // Set by the first start.
        pace: Option<Pace>,
    }
}

struct Pace {
    racing: Racing,
    began: Instant,
    latest_start: Instant,
    twins: u32,
    twin_ended_last: bool,
    /// No more twins, whatever happens.
    is_over: bool,
}

impl<F> Race<'_, F> {
    #[must_use]
    pub const fn new(hedge: Hedge) -> Self {
        Self { first: None, twins: Vec::new(), first_serial: 0, timer: None, hedge, pace: None }
    }
}

impl<F: Future> Runners<'_, '_, F> {
    fn count(&self) -> u32 {
        u32::from(self.first.is_some()) + self.twins.len() as u32
    }

    /// Drops all but the one at `kept`. The first is at 0.
    fn keep(&mut self, kept: Option<usize>) {
        if kept != Some(0) {
            self.first.set(None);
        }
        let mut places = 1..;
        self.twins.retain(|_| places.next() == kept);
    }

    /// Polls each, and takes out one that has ended.
    fn poll<D: Describe>(
        &mut self,
        call: &mut CallState<D>,
        is_committed: &impl Fn() -> bool,
        cx: &mut Context<'_>,
    ) -> Option<Result<F::Output, Interrupted>> {
        for place in 0..=self.twins.len() {
            let (serial, runner) = match place.checked_sub(1) {
                None => (*self.first_serial, self.first.as_mut().as_pin_mut()),
                Some(twin) => {
                    self.twins.get_mut(twin).map(|(serial, it)| (*serial, Some(it.as_mut())))?
                }
            };
            let Some(runner) = runner else { continue };
            let poll = in_attempt(call, || runner.poll(cx));
            // No other is polled between an effect's beginning and this.
            let is_alone = is_committed()
                || call.log.as_ref().is_some_and(|log| log.lock().has_begun_effect());
            self.pace.iter_mut().for_each(|pace| pace.is_over |= is_alone);
            match poll {
                Poll::Pending if is_alone => {
                    in_attempt(call, || self.keep(Some(place)));
                    break;
                }
                Poll::Pending => {}
                Poll::Ready(ended) => {
                    self.pace.iter_mut().for_each(|pace| pace.twin_ended_last = place > 0);
                    call.serial = serial;
                    match place.checked_sub(1) {
                        // Entering the attempt again would make what its last poll reported seem old.
                        _ if is_alone => self.keep(None),
                        None => self.first.set(None),
                        Some(twin) => drop(self.twins.remove(twin)),
                    }
                    return Some(ended);
                }
            }
        }
        None
    }

    /// Whether to start a twin now. If not, the timer is set for when to ask again.
    fn wants_twin<D: Describe>(
        &mut self,
        call: &mut CallState<D>,
        live: Live<'_>,
        cx: &mut Context<'_>,
    ) -> bool {
        let Some(pace) = self.pace.as_mut().filter(|it| !it.is_over && it.twins < MOST_TWINS)
        else {
            return false;
        };
        loop {
            let is_set = |timer: Pin<&mut Timer>| timer.poll_unconstrained(cx).is_pending();
            if self.timer.as_mut().as_pin_mut().is_some_and(is_set) {
                return false;
            }
            let (now, (delay, is_known)) = (call.now(), pace.racing.delay(*self.hedge));
            let (age, delay) = (now.duration_since(pace.began), delay.max(SHORTEST_DELAY));
            let due = after(pace.latest_start, delay);
            let admit = || call.admit_twin(live, now);
            if now >= due
                && let Some(serial) = pace.racing.claim(age, delay, admit)
            {
                call.serial = serial;
                self.timer.set(None);
                return true;
            }
            let next = match now < due {
                true if is_known => due,
                true => due.min(after(now, LOOK_AGAIN.max(age / 4))),
                false => after(now, (age / 4).max(SHORTEST_DELAY)),
            };
            self.timer.set(Some(call.settings().clock.sleep_until(next)));
        }
    }
}

impl<D: Describe> CallState<D> {
    /// The twin's serial, unless something asks for fewer requests.
    fn admit_twin(&self, live: Live<'_>, now: Instant) -> Option<u32> {
        let (settings, progress) = (self.settings(), self.progress.as_ref());
        let attempts = progress.map_or(1, |progress| progress.spent.attempts);
        let is_allowed = settings.max_attempts.is_none_or(|most| attempts < most)
            && self.time_left(now).is_some()
            && progress.is_none_or(|it| it.not_before.is_none_or(|until| until <= now))
            && self.log.as_ref().is_none_or(|log| !log.lock().now.has_waited);
        is_allowed.then(|| live.upstream.map_or(Some(0), |upstream| upstream.try_enter()))?
    }

    /// Records the failure of one that `running` others outlast.
    fn lost(&mut self, error: Chain<'_>, verdict: &Verdict, running: u32, live: Live<'_>) {
        let (judged, tokens, is_foreign) = self.log.as_ref().map_or_else(Default::default, |log| {
            let now = &mut log.lock().now;
            (
                now.judged(verdict).cloned(),
                std::mem::take(&mut now.tokens),
                now.is_foreign(verdict, live.upstream.map(address)),
            )
        });
        let verdict = judged.as_ref().unwrap_or(verdict);
        let (now, hint) = (self.now(), self.hint(verdict, live));
        let progress = self.progress(now);
        // Failures are numbered in the order in which they come.
        progress.journal.add(progress.spent.attempts - running, verdict, error, None);
        progress.journal.spent(tokens);
        progress.journal.note_twin();
        progress.not_before = progress.not_before.max(Some(after(now, hint)));
        self.share_failure(
            Live { upstream: live.upstream.filter(|_| !is_foreign), ..live },
            verdict,
            hint,
            now,
        );
    }
}

impl<D: Describe, V: Holder, E: Holder> Call<D, V, E> {
    /// Runs the race until the loop has something to do.
    pub fn race<'a, F: Future<Output = Result<V::Item, E::Item>>>(
        &'a mut self,
        mut race: Pin<&'a mut Race<'_, F>>,
        live: Live<'a>,
        interrupt: Interrupt<E>,
        is_committed: impl Fn() -> bool,
    ) -> impl Future<Output = Step<V::Item, E::Item>> {
        poll_fn(move |cx| {
            let (mut runners, call) = (race.as_mut().project(), &mut self.state);
            if runners.pace.is_none() {
                return Poll::Ready(Step::Start);
            }
            let ended = loop {
                match runners.poll(call, &is_committed, cx) {
                    None if runners.wants_twin(call, live, cx) => return Poll::Ready(Step::Start),
                    None => return Poll::Pending,
                    Some(Ok(Err(error))) if runners.count() > 0 => {
                        return Poll::Ready(Step::Lost(error));
                    }
                    Some(Err(why @ Interrupted::Timeout)) if runners.count() > 0 => {
                        call.lost(
                            Chain { error: &why, source: None },
                            &why.classify(),
                            runners.count(),
                            live,
                        );
                    }
                    Some(ended) => break ended,
                }
            };
            if runners.count() > 0 {
                in_attempt(call, || runners.keep(None));
            }
            if let (Ok(Ok(_)), Some(pace)) = (&ended, runners.pace.take()) {
                let start = if pace.twin_ended_last { pace.latest_start } else { pace.began };
                pace.racing.succeeded(call.now().duration_since(start));
            }
            let convert =
                || interrupt.expect("a call with a time limit or a token can be interrupted");
            Poll::Ready(Step::Ended(ended.unwrap_or_else(|why| self.interrupted(why, convert()))))
        })
    }

    pub fn start<'c, F: Future<Output = Result<V::Item, E::Item>>>(
        &mut self,
        race: Pin<&mut Race<'c, F>>,
        live: Live<'_>,
        cancel: Option<&'c CancellationToken>,
        body: F,
    ) {
        let (mut runners, runner) = (race.project(), self.limited(cancel, body));
        let (now, is_first, call) = (self.state.now(), runners.pace.is_none(), &mut self.state);
        call.stage = Stage::Attempting;
        let hedges = live.upstream.map_or(&WITHOUT_UPSTREAM, |upstream| &upstream.hedges);
        let pace = runners.pace.get_or_insert_with(|| {
            let racing = hedges.begin(call.described.name());
            Pace {
                racing,
                began: now,
                latest_start: now,
                twins: 0,
                twin_ended_last: false,
                is_over: false,
            }
        });
        if is_first {
            runners.first.set(Some(runner));
            *runners.first_serial = call.serial;
        } else {
            (pace.twins, pace.latest_start) = (pace.twins + 1, now);
            let progress = call.progress(now);
            (progress.spent.attempts, progress.has_twins) = (progress.spent.attempts + 1, true);
            runners.twins.push((call.serial, Box::pin(runner)));
            telemetry::hedging(&call.described.name(), now.duration_since(pace.began));
        }
    }

    #[cold]
    pub fn lost<F: Future>(
        &mut self,
        race: Pin<&mut Race<'_, F>>,
        error: E::Item,
        classify: impl Fn(&E::Item) -> Verdict,
        source: impl Fn(&E::Item) -> Option<&(dyn Error + 'static)>,
        live: Live<'_>,
    ) where
        E::Item: Display,
    {
        let (runners, verdict) = (race.project(), classify(&error));
        // Another twin would only meet the same failure.
        let is_lasting = !matches!(verdict.class(), Class::Transient | Class::Repairable);
        runners.pace.iter_mut().for_each(|pace| pace.is_over |= is_lasting);
        let running = runners.count();
        self.state.lost(Chain { error: &error, source: source(&error) }, &verdict, running, live);
    }
}
