//! The options of one call, with every default filled in.

use std::time::Duration;

use super::policy::{Jitter, Policy};
use crate::{model::Effect, time::Clock};

/// The attribute's options as generated code spells them. Fields are named after the options.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub name: &'static str,
    pub effect: Effect,
    pub clock: Clock,
    pub transient: u32,
    /// `None` where repair is off, so that a policy cannot turn it on.
    pub repairable: Option<u32>,
    pub max_attempts: Option<u32>,
    pub base_delay: Duration,
    pub factor: f64,
    pub max_delay: Duration,
    pub jitter: Jitter,
    pub max_retry_after: Duration,
    pub retry_for: Option<Duration>,
    pub timeout: Option<Duration>,
    pub deadline: Option<Duration>,
    pub report_first: bool,
    pub retry_nested: bool,
    /// The body reads `attempt!()` or `feedback!()`.
    pub reads_past: bool,
}

impl Settings {
    #[must_use]
    pub const fn new(name: &'static str, effect: Effect) -> Self {
        Self {
            name,
            effect,
            clock: Clock::Async,
            transient: if matches!(effect, Effect::Effectful) { 1 } else { 3 },
            repairable: None,
            max_attempts: None,
            base_delay: Duration::from_secs(1),
            factor: 2.0,
            max_delay: Duration::from_secs(30),
            jitter: Jitter::Full,
            max_retry_after: Duration::from_secs(120),
            retry_for: None,
            timeout: None,
            deadline: None,
            report_first: false,
            retry_nested: false,
            reads_past: false,
        }
    }

    /// These settings under `policy`, which cannot turn on what the compiler did not check.
    #[inline]
    #[must_use]
    pub fn overlay(&self, policy: &Policy) -> Self {
        Self {
            transient: policy.transient.unwrap_or(self.transient),
            repairable: self.repairable.map(|own| policy.repairable.unwrap_or(own)),
            max_attempts: policy.max_attempts.or(self.max_attempts),
            base_delay: policy.base_delay.unwrap_or(self.base_delay),
            factor: policy.factor.unwrap_or(self.factor),
            max_delay: policy.max_delay.unwrap_or(self.max_delay),
            jitter: policy.jitter.unwrap_or(self.jitter),
            max_retry_after: policy.max_retry_after.unwrap_or(self.max_retry_after),
            retry_for: policy.retry_for.or(self.retry_for),
            timeout: self.timeout.map(|own| policy.timeout.unwrap_or(own)),
            deadline: self.deadline.map(|own| policy.deadline.unwrap_or(own)),
            ..*self
        }
    }

    /// Stops the build if a constant, which the macro cannot read, has a value that a literal may not.
    #[must_use]
    pub const fn checked(self) -> Self {
        let Self { max_attempts, factor, timeout, deadline, .. } = self;
        let _ = Policy { max_attempts, factor: Some(factor), timeout, deadline, ..Policy::new() }
            .checked();
        self
    }

    /// A count from a constant of any integer type.
    #[must_use]
    pub const fn count(count: i128) -> u32 {
        assert!(
            0 <= count && count <= u32::MAX as i128,
            "a count of retries or attempts is from 0 to u32::MAX"
        );
        count as u32
    }

    #[inline]
    pub(crate) const fn limits_total_time(&self) -> bool {
        self.retry_for.is_some() || self.deadline.is_some()
    }

    /// How much later an attempt may still start, or `None` if it is too late already.
    pub(crate) fn time_left(&self, elapsed: impl FnOnce() -> Duration) -> Option<Duration> {
        // An attempt that starts on the deadline would be interrupted at once.
        let before_deadline =
            self.deadline.map(|deadline| deadline.saturating_sub(Duration::from_nanos(1)));
        let limit = [self.retry_for, before_deadline].into_iter().flatten().min();
        limit.map_or(Some(Duration::MAX), |limit| limit.checked_sub(elapsed()))
    }

    /// The most attempts that the counts allow, after `uncounted` retries.
    pub(crate) fn attempt_limit(&self, uncounted: u32) -> u32 {
        let attempts = [self.transient, self.repairable.unwrap_or(0), uncounted]
            .into_iter()
            .fold(1, u32::saturating_add);
        attempts.min(self.max_attempts.unwrap_or(u32::MAX))
    }
}
