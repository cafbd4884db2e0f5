//! A call whose name, effect and key are known only at run time.

use std::{borrow::Cow, mem, time::Duration};

use crate::{
    call::{CallState, Describe, Stage},
    context::Commit,
    key::KeyRef,
    redact::redact,
    rules::Settings,
    time::{Clock, Instant},
};

/// For a name made at run time, which may well be a URL.
const NAME_LIMIT: usize = 200;

pub(super) struct Described {
    pub name: Cow<'static, str>,
    pub settings: Settings,
    pub key: KeyRef<'static>,
}

impl Describe for Described {
    #[inline]
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn key(&self) -> &KeyRef<'_> {
        &self.key
    }

    fn name(&self) -> Cow<'static, str> {
        match &self.name {
            Cow::Owned(name) => redact(name, NAME_LIMIT).into(),
            written => written.clone(),
        }
    }
}

/// A call whose loop is the user's, and so is taken to be in an attempt unless it is seen to wait.
pub(super) struct Stepped {
    pub call: CallState<Described>,
    pub commit: Commit,
    pub waiting_since: Option<Instant>,
    pub was_polled: bool,
}

impl Stepped {
    /// Ends the steps and describes the call anew. Unless a step has failed, nothing counts as attempted.
    pub fn hand_over(
        &mut self,
        clock: Clock,
        [timeout, deadline]: [Option<Duration>; 2],
    ) -> Described {
        if self.call.stage == Stage::Attempting && self.call.past().is_none() {
            self.call.stage = Stage::Waiting;
        }
        self.call.abandon();
        let Described { name, settings, key } = &mut self.call.described;
        let settings = Settings { clock, timeout, deadline, ..*settings };
        Described { name: mem::take(name), settings, key: mem::replace(key, KeyRef::NONE) }
    }
}

impl Drop for Stepped {
    #[inline]
    fn drop(&mut self) {
        let call = &mut self.call;
        if self.waiting_since.is_none() && call.settings().effect.is_unrepeatable() {
            call.resume();
        }
        call.abandon();
        call.block_until_stored(Clock::Async);
    }
}
