//! Collects a call's failures, within a fixed size, for its record.

use std::{borrow::Cow, cell::Cell, sync::Arc, time::Duration};

use super::{
    account::{Failure, OwnLength},
    causes::Chain,
    review,
};
use crate::{
    model::{Class, Tokens, Verdict},
    redact::{redact, redact_name},
};

const FIRST_KEPT: usize = 8;
const LAST_KEPT: usize = 4;
const MESSAGE_LIMIT: usize = 300;
const TAG_LIMIT: usize = 80;

impl Failure {
    /// Whether this may be the failure that had `message`.
    pub(super) fn quotes(&self, message: &str) -> bool {
        self.message.as_ref().is_none_or(|own| own.starts_with(&redact(&message, MESSAGE_LIMIT)))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Journal {
    earlier: Vec<Failure>,
    /// Apart, since most calls fail once, and many may be waiting.
    latest: Option<Failure>,
    /// The attempt whose failure the caller may get, which is kept wherever it falls.
    pinned: u32,
}

impl Journal {
    pub fn add(
        &mut self,
        attempt: u32,
        verdict: &Verdict,
        error: Chain<'_>,
        took: Option<Duration>,
    ) {
        self.earlier.extend(self.latest.take());
        if self.earlier.len() == FIRST_KEPT + LAST_KEPT {
            let is_pinned = self.earlier[FIRST_KEPT].attempt == self.pinned;
            let place = FIRST_KEPT + usize::from(is_pinned);
            let left_out = self.earlier.remove(place).tokens;
            self.earlier[place - 1].tokens = self.earlier[place - 1].tokens.plus(left_out);
        }
        let may_quote = verdict.class() != Class::Repairable || review::includes_content();
        let rejected = verdict.feedback().and_then(|feedback| feedback.rejected());
        self.latest = Some(Failure {
            attempt,
            class: verdict.class(),
            tag: tag_of(verdict),
            message: may_quote.then(|| shared(redact(&error, MESSAGE_LIMIT))),
            rejected: rejected
                .filter(|_| may_quote)
                .map(|output| redact(&output, MESSAGE_LIMIT).into()),
            own_length: OwnLength::default(),
            took_ms: took.map(millis),
            waited_ms: 0,
            tokens: Tokens::default(),
            beside_twin: false,
        });
    }

    pub fn pin_last(&mut self) {
        self.pinned = self.last().map_or(0, Failure::attempt);
    }

    /// Sets the wait after the latest failure.
    pub fn waited(&mut self, wait: Duration) {
        if let Some(failure) = &mut self.latest {
            failure.waited_ms = millis(wait);
        }
    }

    /// Sets the tokens of the latest failure.
    pub fn spent(&mut self, tokens: Tokens) {
        self.latest.iter_mut().for_each(|failure| failure.tokens = tokens);
    }

    pub fn note_twin(&mut self) {
        self.latest.iter_mut().for_each(|failure| failure.beside_twin = true);
    }

    pub fn last(&self) -> Option<&Failure> {
        self.latest.as_ref()
    }

    /// Lets `message_of` leave out the causes of the latest failure.
    pub fn note_own_message(&mut self, error: &dyn std::fmt::Display) {
        if let Some(failure) = &mut self.latest {
            failure.own_length = OwnLength(redact(error, MESSAGE_LIMIT).len() as u16);
        }
    }

    /// Without its causes, since an error that quotes it may not have them.
    pub fn message_of(&self, attempt: u32) -> Option<&str> {
        let failure = self.earlier.iter().chain(&self.latest).find(|it| it.attempt == attempt)?;
        let message = failure.message()?;
        Some(
            message
                .get(..failure.own_length.0.into())
                .filter(|own| !own.is_empty())
                .unwrap_or(message),
        )
    }

    pub fn take(&mut self) -> Vec<Failure> {
        self.earlier.reserve_exact(1);
        self.earlier.extend(self.latest.take());
        std::mem::take(&mut self.earlier)
    }
}

/// In an outage many waiting calls have the same message, so one copy serves them.
fn shared(message: String) -> Arc<str> {
    thread_local!(static LATEST: Cell<Option<Arc<str>>> = const { Cell::new(None) });
    let latest = LATEST.try_with(Cell::take).ok().flatten().filter(|latest| **latest == message);
    let message = latest.unwrap_or_else(|| message.into());
    _ = LATEST.try_with(|latest| latest.set(Some(Arc::clone(&message))));
    message
}

pub(crate) fn tag_of(verdict: &Verdict) -> Option<Cow<'static, str>> {
    verdict.owned_tag().map(|tag| redact_name(tag, TAG_LIMIT))
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
