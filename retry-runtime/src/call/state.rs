//! All that a call knows of itself, apart from its errors and its value.

use std::{
    borrow::Cow,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use super::past::Past;
use crate::{
    context::{self, GiveUp, Log, Running},
    key::KeyRef,
    model::{Interrupted, Outcome},
    record::{self, CallId, Journal, Unstored, review},
    redact::shorten,
    rules::{Choice, Reported, Settings, Spent},
    time,
    upstream::{Caller, Standing, Ticket},
};

/// Twice the longest key that services accept, so that a real one is never cut.
const KEY_LIMIT: usize = 512;

/// What is being called. The attribute borrows this, and a `Retrier` owns it.
pub trait Describe {
    fn settings(&self) -> &Settings;
    fn key(&self) -> &KeyRef<'_>;
    fn name(&self) -> Cow<'static, str>;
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
    /// Read only if someone needs to know, and otherwise at the first failure.
    pub(super) started: Option<Instant>,
    pub(super) progress: Option<Box<Progress>>,
    pub log: Option<Arc<Log>>,
    /// Set for an effect that began inside another call.
    pub(super) running: Option<Box<Running>>,
}

/// The state of a call that did not simply succeed. Many may be waiting, so what is rare is boxed.
pub(super) struct Progress {
    pub spent: Spent,
    pub journal: Journal,
    pub choice: Choice,
    pub past: Option<Arc<Past>>,
    pub started_at: SystemTime,
    /// When this attempt or wait began. It is unknown for a first attempt that nobody timed.
    pub since: Option<Instant>,
    pub wait: Wait,
    /// Waits that `no_wait` skipped, which still count against the time limits.
    pub skipped: Duration,
    /// When the latest hint runs out.
    pub not_before: Option<Instant>,
    /// An attempt failed after an effect inside it.
    pub half_done: bool,
    pub key_changed: bool,
    pub upstream: Option<Box<UpstreamUse>>,
    pub ending: Option<Box<Ending>>,
}

#[derive(Clone, Copy)]
pub(super) enum Wait {
    None,
    /// The call's `own` part of a `planned` wait has not begun. An upstream's line holds it for the rest.
    Planned {
        own: Duration,
        planned: Duration,
    },
    Until(Instant),
    /// `no_wait` skipped a wait of this length.
    Skipped(Duration),
}

#[derive(Default)]
pub(super) struct UpstreamUse {
    /// Tells one upstream from another, since names need not differ.
    pub address: usize,
    pub ticket: Ticket,
    pub standing: Standing,
}

/// What is left to do once a call has stopped, or has records to wait for.
#[derive(Default)]
pub(super) struct Ending {
    pub stop: Option<(Outcome, Reported)>,
    pub give_ups: Vec<GiveUp>,
    pub unstored: Unstored,
}

impl<D: Describe> CallState<D> {
    #[inline(always)]
    pub fn new(described: D) -> Self {
        let (started, progress, log, running) = (None, None, None, None);
        let mut call = Self { described, stage: Stage::Waiting, started, progress, log, running };
        call.start_clock();
        call.start_running();
        call
    }

    #[inline(always)]
    pub fn start_clock(&mut self) {
        if self.settings().limits_total_time() || review::has_sink() || record::is_observed() {
            self.started = Some(self.now());
        }
    }

    #[inline(always)]
    pub fn start_running(&mut self) {
        if self.settings().effect.is_unrepeatable() && context::is_inside() {
            self.running = Some(Running::begin(Some(self.id())).into());
        }
    }

    #[inline(always)]
    pub fn settings(&self) -> &Settings {
        self.described.settings()
    }

    pub(super) fn now(&self) -> Instant {
        self.settings().clock.now()
    }

    pub(super) fn id(&self) -> CallId {
        let key = self.described.key();
        let idempotency_key = key.is_present().then(|| shorten(key.to_string(), KEY_LIMIT));
        CallId { function: self.described.name(), idempotency_key }
    }

    pub fn past(&self) -> Option<&Arc<Past>> {
        self.progress.as_ref()?.past.as_ref()
    }

    /// Whether a failed attempt may have left an effect, its own or one inside it.
    pub fn in_doubt(&self) -> bool {
        self.progress.as_ref().is_some_and(|it| it.choice.in_doubt() || it.half_done)
    }

    /// The call's progress, which begins at `now` if it had none.
    pub(super) fn progress(&mut self, now: Instant) -> &mut Progress {
        let Self { started, stage, .. } = self;
        self.progress.get_or_insert_with(|| {
            let since = if *stage == Stage::Waiting { Some(now) } else { *started };
            let elapsed = now.saturating_duration_since(*started.get_or_insert(now));
            Box::new(Progress {
                spent: Spent { attempts: (*stage != Stage::Waiting).into(), ..Spent::default() },
                journal: Journal::default(),
                choice: Choice::default(),
                past: None,
                started_at: SystemTime::now() - elapsed,
                since,
                wait: Wait::None,
                skipped: Duration::ZERO,
                not_before: None,
                half_done: false,
                key_changed: false,
                upstream: None,
                ending: None,
            })
        })
    }

    /// [`progress`](Self::progress), without reading the clock if there is some.
    pub(super) fn begun_progress(&mut self) -> &mut Progress {
        let now = self.progress.as_ref().and(self.started).unwrap_or_else(|| self.now());
        self.progress(now)
    }

    pub(super) fn elapsed(&self, now: Instant) -> Duration {
        let skipped = self.progress.as_ref().map_or(Duration::ZERO, |progress| progress.skipped);
        now.saturating_duration_since(self.started.unwrap_or(now)).saturating_add(skipped)
    }

    /// `None` once it is too late to start an attempt.
    pub(super) fn time_left(&self, now: Instant) -> Option<Duration> {
        self.settings().time_left(self.elapsed(now))
    }

    pub(super) fn upstream_use(&self) -> Option<&UpstreamUse> {
        self.progress.as_ref()?.upstream.as_deref()
    }

    /// This call, as an upstream sees it.
    pub(super) fn caller(&self, now: Instant) -> Caller {
        let settings = self.settings();
        Caller {
            clock: settings.clock,
            patience: settings.max_retry_after,
            time_left: settings
                .limits_total_time()
                .then(|| self.time_left(now).unwrap_or_default()),
            standing: self.upstream_use().map(|used| used.standing).unwrap_or_default(),
            skip_waits: time::skips_waits(),
        }
    }
}
