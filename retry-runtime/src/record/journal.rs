//! Collects a call's failures, within a fixed size, for its record.

use std::{borrow::Cow, fmt::Display, time::Duration};

use super::{account::Failure, review};
use crate::{
    model::{Class, Verdict},
    redact::{redact, redact_name},
};

const FIRST_KEPT: usize = 8;
const LAST_KEPT: usize = 4;
const MESSAGE_LIMIT: usize = 300;
const TAG_LIMIT: usize = 80;

#[derive(Debug, Default)]
pub(crate) struct Journal {
    failures: Vec<Failure>,
    /// The attempt whose failure the caller may get, which is kept wherever it falls.
    pinned: u32,
}

impl Journal {
    pub fn add(
        &mut self,
        attempt: u32,
        verdict: &Verdict,
        error: &dyn Display,
        took: Option<Duration>,
    ) {
        if self.failures.len() == FIRST_KEPT + LAST_KEPT {
            let is_pinned = self.failures[FIRST_KEPT].attempt == self.pinned;
            self.failures.remove(FIRST_KEPT + usize::from(is_pinned));
        }
        // Most calls fail once, and many may be waiting at once.
        self.failures.reserve_exact(1);
        let may_quote = verdict.class() != Class::Repairable || review::includes_content();
        let rejected = verdict.feedback().and_then(|feedback| feedback.rejected());
        self.failures.push(Failure {
            attempt,
            class: verdict.class(),
            tag: tag_of(verdict),
            message: may_quote.then(|| redact(error, MESSAGE_LIMIT)),
            rejected: rejected.filter(|_| may_quote).map(|output| redact(&output, MESSAGE_LIMIT)),
            took_ms: took.map(millis),
            waited_ms: 0,
        });
    }

    pub fn pin_last(&mut self) {
        self.pinned = self.last().map_or(0, Failure::attempt);
    }

    /// Sets the wait after the latest failure.
    pub fn waited(&mut self, wait: Duration) {
        if let Some(failure) = self.failures.last_mut() {
            failure.waited_ms = millis(wait);
        }
    }

    pub fn last(&self) -> Option<&Failure> {
        self.failures.last()
    }

    pub fn message_of(&self, attempt: u32) -> Option<&str> {
        self.failures.iter().find(|failure| failure.attempt == attempt)?.message()
    }

    pub fn take(&mut self) -> Vec<Failure> {
        std::mem::take(&mut self.failures)
    }
}

pub(crate) fn tag_of(verdict: &Verdict) -> Option<Cow<'static, str>> {
    verdict.owned_tag().map(|tag| redact_name(tag, TAG_LIMIT))
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
