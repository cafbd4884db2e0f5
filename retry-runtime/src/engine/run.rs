//! The state of a call that did not simply succeed.

use std::{
    borrow::Cow,
    time::{Duration, Instant, SystemTime},
};

use super::{
    Reported, Settings, Stamp, choice::Choice, decision::Spent, journal::Journal, pause::Wait,
};
use crate::{
    KeyRef, Outcome, Upstream,
    attempt::Past,
    cancel::Cancel,
    redact::{redact, shorten},
    scope,
    upstream::{Caller, Standing, Ticket},
};

/// Twice the longest key that services accept, so that a real one is never cut.
const KEY_LIMIT: usize = 512;
/// For a name made at run time, which may well be a URL.
const NAME_LIMIT: usize = 200;

/// What a call shares with others. It is borrowed afresh at each step, as it may be part of `&mut self`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shared<'a> {
    pub cancel: Cancel<'a>,
    pub upstream: Option<&'a Upstream>,
    pub ticket: Ticket,
}

impl Shared<'_> {
    /// Tells one upstream from another, since names need not differ.
    pub(super) fn upstream_address(&self) -> Option<usize> {
        self.upstream.map(|upstream| std::ptr::from_ref(upstream).addr())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// An attempt is running. Its start is unknown if it is a first one that nobody timed.
    Attempting(Option<Instant>),
    /// Before the first attempt, or between two.
    Waiting {
        since: Instant,
        planned: Duration,
        skipped: bool,
    },
    Ended(Outcome, Option<Reported>),
}

impl Phase {
    pub const fn waiting(since: Instant, planned: Duration) -> Self {
        Self::Waiting { since, planned, skipped: false }
    }
}

pub(crate) struct Run {
    pub(super) name: Cow<'static, str>,
    pub(super) settings: Settings,
    pub(super) key: Option<String>,
    pub(super) phase: Phase,
    pub(super) wait: Wait,
    /// When the latest hint runs out.
    pub(super) not_before: Instant,
    pub(super) spent: Spent,
    pub(super) choice: Choice,
    /// An attempt failed after an inner effect that running the call again would repeat.
    pub(super) half_done: bool,
    pub(super) journal: Journal,
    pub(super) past: Option<Past>,
    pub(super) standing: Standing,
    /// The [address](Shared::upstream_address) of the call's upstream.
    pub(super) upstream: Option<usize>,
    pub(super) started: Instant,
    pub(super) started_at: SystemTime,
    /// Waits that `no_wait` skipped, which still count against the time limits.
    pub(super) skipped: Duration,
}

impl Run {
    /// A run that has made no attempt yet.
    pub fn waiting(
        name: Cow<'static, str>,
        settings: &Settings,
        key: &KeyRef<'_>,
        stamp: Stamp,
    ) -> Self {
        Self::new(name, settings, key, stamp, false)
    }

    /// A run in its first attempt.
    pub fn attempting(
        name: Cow<'static, str>,
        settings: &Settings,
        key: &KeyRef<'_>,
        stamp: Stamp,
    ) -> Self {
        Self::new(name, settings, key, stamp, true)
    }

    fn new(
        name: Cow<'static, str>,
        settings: &Settings,
        key: &KeyRef<'_>,
        stamp: Stamp,
        attempting: bool,
    ) -> Self {
        let now = settings.clock.now();
        let elapsed = stamp.until(now);
        let started = elapsed.and_then(|elapsed| now.checked_sub(elapsed));
        Self {
            name: match name {
                Cow::Owned(name) => redact(&name, NAME_LIMIT).into(),
                written => written,
            },
            settings: *settings,
            key: key.is_present().then(|| shorten(key.to_string(), KEY_LIMIT)),
            phase: if attempting {
                Phase::Attempting(started)
            } else {
                Phase::waiting(now, Duration::ZERO)
            },
            wait: Wait::Over,
            not_before: now,
            spent: Spent { attempts: attempting.into(), ..Spent::default() },
            choice: Choice::default(),
            half_done: false,
            journal: Journal::default(),
            past: None,
            standing: Standing::default(),
            upstream: None,
            started: started.unwrap_or(now),
            started_at: SystemTime::now() - elapsed.unwrap_or_default(),
            skipped: Duration::ZERO,
        }
    }

    /// What the next attempt may know of the earlier ones.
    pub const fn past(&self) -> Option<&Past> {
        self.past.as_ref()
    }

    pub(super) const fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Ended(..))
    }

    /// The error for the caller, once the run has stopped.
    pub const fn reported(&self) -> Option<Reported> {
        match self.phase {
            Phase::Ended(_, reported) => reported,
            _ => None,
        }
    }

    pub const fn in_doubt(&self) -> bool {
        self.choice.in_doubt() || self.half_done
    }

    pub fn elapsed(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.started).saturating_add(self.skipped)
    }

    /// `None` once it is too late to start an attempt.
    pub(super) fn time_left(&self, now: Instant) -> Option<Duration> {
        self.settings.time_left(|| self.elapsed(now))
    }

    /// This call, as an upstream sees it.
    pub(super) fn caller(&self, now: Instant) -> Caller {
        Caller {
            clock: self.settings.clock,
            patience: self.settings.max_retry_after,
            time_left: self
                .settings
                .limits_total_time()
                .then(|| self.time_left(now).unwrap_or_default()),
            standing: self.standing,
            skip_waits: scope::skips_waits(),
        }
    }
}
