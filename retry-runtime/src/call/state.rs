//! All that a call knows of itself, apart from its errors and its value.

use std::{borrow::Cow, mem::ManuallyDrop, sync::Arc, time::Duration};

use super::past::Past;
use crate::{
    context::{self, Log, LogOwner, Running},
    key::KeyRef,
    model::{Advice, Effect, Interrupted, Outcome},
    record::{self, CallId, Journal, Unstored, millis},
    redact::shorten,
    rules::{Choice, Reported, Settings, Spent},
    time::{Instant, unix_time},
    upstream::{Standing, Turn},
};

/// Twice the longest key that services accept, so that a real one is never cut.
const KEY_LIMIT: usize = 512;

/// What is being called. The attribute borrows this, and a `Retrier` owns it.
pub trait Describe {
    fn settings(&self) -> &Settings;
    fn key(&self) -> &KeyRef<'_>;
    fn name(&self) -> Cow<'static, str>;
    /// Whether the service would know a repeat.
    fn has_key(&self) -> bool {
        self.key().is_present()
    }
}

fn id_of(described: &impl Describe) -> CallId {
    let key = described.key();
    let idempotency_key = key.is_present().then(|| shorten(key.to_string(), KEY_LIMIT));
    CallId { function: described.name(), idempotency_key }
}

#[inline(always)]
fn start_time(described: &impl Describe) -> Option<Instant> {
    let settings = described.settings();
    (settings.limits_total_time() || record::may_be_read()).then(|| settings.clock.now())
}

#[inline(always)]
fn begin_effect(described: &impl Describe) -> Option<Box<Running>> {
    (described.settings().effect.is_unrepeatable() && context::is_inside())
        .then(|| Running::begin(Some(id_of(described))).into())
}

#[inline(always)]
pub(super) fn open_books(described: &impl Describe) -> Option<Arc<Log>> {
    let has_books = described.settings().effect.is_unrepeatable() || described.key().is_present();
    (has_books && record::review::has_ledger()).then(|| new_log(described.name(), described.key()))
}

#[cold]
#[inline(never)]
fn new_log(function: Cow<'static, str>, key: &KeyRef<'_>) -> Arc<Log> {
    let log = Arc::<Log>::default();
    log.lock().books.job = whole_key(key).map(|key| (function, key));
    log
}

/// Keys that a record cuts short or cleans may be the same for different jobs.
pub(super) fn whole_key(key: &KeyRef<'_>) -> Option<String> {
    let key = key.is_present().then(|| key.to_string());
    key.filter(|key| key.len() <= KEY_LIMIT && !key.contains(char::is_control))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Before the first attempt, or between two.
    Waiting,
    Attempting,
    /// The library has ended the attempt, and its error is on the way to be judged.
    Interrupted(Interrupted),
    /// It has succeeded, and holds the value back until records are stored.
    Delivering,
    Ended,
}

pub(crate) struct CallState<D: Describe> {
    pub described: D,
    pub stage: Stage,
    /// The attempt's number with its upstream.
    pub(super) serial: u32,
    /// Read only if someone needs to know, and otherwise at the first failure.
    pub(super) started: Option<Instant>,
    /// False while the call's end would need no work: it is no effect, has met no log, and owns none
    /// of the three below. They are dropped by hand, so that a success inlines only this check.
    pub is_eventful: bool,
    pub(super) progress: ManuallyDrop<Option<Box<Progress>>>,
    pub(super) log: ManuallyDrop<Option<Arc<Log>>>,
    /// Set for an effect that began inside another call.
    pub(super) running: ManuallyDrop<Option<Box<Running>>>,
}

impl<D: Describe> LogOwner for CallState<D> {
    #[inline(always)]
    fn log(&self) -> Option<&Arc<Log>> {
        self.log.as_ref()
    }

    #[cold]
    fn adopt(&mut self, own: Option<Arc<Log>>) {
        if let Some(log) = &own {
            log.lock().introduce(self.settings(), || self.id().idempotency_key);
        }
        (*self.log, self.is_eventful) = (own.or(self.log.take()), true);
    }
}

/// The state of a call that did not simply succeed. Many may be waiting, so what is rare is boxed.
#[derive(Default)]
pub(super) struct Progress {
    pub spent: Spent,
    pub journal: Journal,
    pub choice: Choice,
    pub past: Option<Arc<Past>>,
    /// Since 1970. Whole milliseconds survive a trip through serde.
    pub started_ms: u64,
    /// When this attempt or wait began. It is unknown for a first attempt that nobody timed.
    pub since: Option<Instant>,
    /// The wait after the latest failure, and whether `no_wait` skipped it.
    pub wait: Duration,
    pub is_skipped: bool,
    /// Waits that `no_wait` skipped, which still count against the time limits.
    pub skipped: Duration,
    /// When the latest hint runs out.
    pub not_before: Option<Instant>,
    /// An attempt failed after an effect inside it.
    pub half_done: bool,
    pub key_changed: bool,
    /// Some failure did not prove that nothing was applied.
    pub is_unproven: bool,
    /// It is letting another call of a `failover` go first.
    pub is_aside: bool,
    /// Its upstream has counted it among the calls that failed.
    pub is_counted: bool,
    pub has_twins: bool,
    pub advice: Option<Advice>,
    /// Retries used in earlier attempts around the call, whose logs may be out of reach when it is dropped.
    pub used_before: u32,
    pub upstream: Option<Box<UpstreamUse>>,
    pub stop: Option<(Outcome, Reported)>,
    pub unstored: Option<Box<Unstored>>,
}

#[derive(Default)]
pub(super) struct UpstreamUse {
    /// Tells one upstream from another, since names need not differ.
    pub address: usize,
    pub turn: Option<Turn>,
    pub standing: Standing,
}

impl<D: Describe> CallState<D> {
    #[inline(always)]
    pub fn new(described: D) -> Self {
        let log = open_books(&described);
        Self {
            started: start_time(&described),
            running: ManuallyDrop::new(begin_effect(&described)),
            is_eventful: described.settings().effect.is_unrepeatable() || log.is_some(),
            described,
            stage: Stage::Waiting,
            serial: 0,
            progress: ManuallyDrop::new(None),
            log: ManuallyDrop::new(log),
        }
    }

    #[inline]
    pub fn restart_clock(&mut self) {
        self.started = start_time(&self.described);
    }

    /// Tells the attempts around the call, and the ledgers, of its new key.
    #[inline]
    pub fn rekey(&mut self) {
        if self.stage == Stage::Ended {
            return;
        }
        *self.running = begin_effect(&self.described);
        if record::review::has_ledger() {
            self.reopen_books();
            self.write_down(false);
        }
    }

    #[inline(always)]
    pub fn settings(&self) -> &Settings {
        self.described.settings()
    }

    pub fn now(&self) -> Instant {
        self.settings().clock.now()
    }

    pub(super) fn id(&self) -> CallId {
        id_of(&self.described)
    }

    pub fn past(&self) -> Option<&Arc<Past>> {
        self.progress.as_ref()?.past.as_ref()
    }

    #[cfg(feature = "middleware")]
    pub fn advise(&mut self, advice: Advice) {
        self.begun_progress().advice = Some(advice);
    }

    /// Why the call gave up and what it returns, if it did.
    pub(super) fn stop(&self) -> Option<(Outcome, Reported)> {
        self.progress.as_ref()?.stop
    }

    /// Whether a failed attempt may have left an effect, its own or one inside it.
    pub fn in_doubt(&self) -> bool {
        self.progress.as_ref().is_some_and(|it| it.choice.in_doubt() || it.half_done)
            || self.running.as_ref().is_some_and(|running| running.succeeded_before())
    }

    /// The call's progress, which begins at `now` if it had none.
    #[inline]
    pub(super) fn progress(&mut self, now: Instant) -> &mut Progress {
        self.is_eventful = true;
        let Self { started, stage, .. } = self;
        self.progress.get_or_insert_with(|| {
            let elapsed = started.map(|started| now.saturating_duration_since(started));
            let time = unix_time();
            let mut progress = Box::<Progress>::default();
            progress.started_ms = millis(time.saturating_sub(elapsed.unwrap_or_default()));
            progress.since = if *stage == Stage::Waiting { Some(now) } else { *started };
            progress.spent.attempts = (*stage != Stage::Waiting).into();
            started.get_or_insert(now);
            progress
        })
    }

    /// [`progress`](Self::progress), without reading the clock if there is some.
    pub(super) fn begun_progress(&mut self) -> &mut Progress {
        let now = self.progress.as_ref().and(self.started).unwrap_or_else(|| self.now());
        self.progress(now)
    }

    /// Keeps the time since `began` from counting against the call's limits.
    pub(super) fn extend_limits(&mut self, began: Instant) {
        let away = self.now().saturating_duration_since(began);
        self.started = self.started.map(|started| started + away);
    }

    pub(super) fn until_deadline(&self, now: impl FnOnce() -> Instant) -> Option<Duration> {
        self.settings().deadline.map(|deadline| deadline.saturating_sub(self.elapsed(now())))
    }

    /// Whether a key protects its effect.
    pub(super) fn is_keyed(&self) -> bool {
        self.settings().effect == Effect::Effectful && self.described.key().is_present()
    }

    pub(super) fn elapsed(&self, now: Instant) -> Duration {
        let skipped = self.progress.as_ref().map_or(Duration::ZERO, |progress| progress.skipped);
        now.saturating_duration_since(self.started.unwrap_or(now)).saturating_add(skipped)
    }

    /// `None` once it is too late to start an attempt.
    pub(super) fn time_left(&self, now: Instant) -> Option<Duration> {
        self.settings().time_left(|| self.elapsed(now))
    }
}
