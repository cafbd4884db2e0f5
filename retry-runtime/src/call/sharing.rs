//! All that passes between a call and its upstream.

use std::{ptr, time::Duration};

use super::{
    live::Live,
    state::{CallState, Describe, UpstreamUse},
};
use crate::{
    context,
    model::{Allowances, Verdict},
    rules::{Refusal, patience},
    time::{Instant, skips_waits},
    upstream::{Caller, Standing, Ticket, Upstream},
};

/// Tells one upstream from another, since names need not differ.
pub(super) fn address(upstream: &Upstream) -> usize {
    ptr::from_ref(upstream).addr()
}

impl<D: Describe> CallState<D> {
    /// Waits for the upstream, if there is one, to let the next attempt start.
    pub(super) async fn queue(&mut self, live: Live<'_>) -> Option<Refusal> {
        let upstream = live.upstream?;
        let mut caller = self.caller(live, self.now());
        let answer = upstream.enter(&mut caller).await;
        let used = self.use_upstream(upstream);
        used.standing = caller.standing;
        match answer {
            Ok((serial, turn)) => (used.turn, self.serial) = (turn, serial),
            Err(refusal) => return Some(refusal),
        }
        None
    }

    #[inline(always)]
    pub(super) fn share_success(&self, live: Live<'_>) {
        if self.is_eventful {
            self.share_allowances(live);
        }
        if let Some(upstream) = live.upstream {
            upstream.succeeded(self.settings().clock, || self.ticket(live));
        }
    }

    /// Gives the headers that the attempt saw to its upstream, or else to the attempt around it.
    #[inline(never)]
    pub(super) fn share_allowances(&self, live: Live<'_>) -> Option<Allowances> {
        let allowances = self.log.as_ref()?.lock().allowances.take()?;
        match live.upstream {
            Some(upstream) => upstream.read(self.settings().clock, self.ticket(live), allowances),
            None => context::note_allowances(allowances),
        }
        Some(allowances)
    }

    pub(super) fn share_failure(
        &mut self,
        live: Live<'_>,
        verdict: &Verdict,
        hint: Duration,
        now: Instant,
    ) -> Option<Standing> {
        let standing =
            live.upstream?.failed(self.ticket(live), verdict, hint, &self.caller(live, now));
        self.use_upstream(live.upstream?).standing = standing;
        Some(standing)
    }

    pub(super) fn use_upstream(&mut self, upstream: &Upstream) -> &mut UpstreamUse {
        let used = self.begun_progress().upstream.get_or_insert_default();
        used.address = address(upstream);
        used
    }

    pub(super) fn upstream_use(&self) -> Option<&UpstreamUse> {
        self.progress.as_ref()?.upstream.as_deref()
    }

    fn ticket(&self, live: Live<'_>) -> Ticket {
        let is_first = self.progress.as_ref().is_none_or(|progress| progress.spent.attempts <= 1);
        let turn = self.upstream_use().and_then(|used| used.turn);
        Ticket { serial: self.serial, turn, is_first, cost: live.cost }
    }

    /// This call, as an upstream sees it.
    pub(super) fn caller(&self, live: Live<'_>, now: Instant) -> Caller {
        let (settings, progress) = (self.settings(), self.progress.as_ref());
        Caller {
            clock: settings.clock,
            patience: patience(settings),
            longest_hint: settings.max_retry_after,
            retries: settings.transient,
            time_left: settings
                .limits_total_time()
                .then(|| self.time_left(now).unwrap_or_default()),
            until_deadline: self.until_deadline(|| now),
            cost: live.cost,
            is_first: progress.is_none_or(|progress| progress.spent.attempts == 0),
            standing: self.upstream_use().map(|used| used.standing).unwrap_or_default(),
            skipped: skips_waits().then(|| progress.map(|it| it.skipped).unwrap_or_default()),
        }
    }
}
