//! Tells whether a request was redirected, which its response cannot show.
//!
//! reqwest asks its policy while the request is polled, and so on the same thread.

use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use reqwest::{ClientBuilder, redirect::Policy};

thread_local!(static WAS_REDIRECTED: Cell<Option<bool>> = const { Cell::new(None) });

/// Redirects of requests that a later middleware has moved to another task. Each may be anyone's.
static STRAYS: AtomicU64 = AtomicU64::new(0);

/// Says whether every redirect of the builder's client will be seen.
pub(super) fn watch(builder: ClientBuilder, policy: Option<Arc<Policy>>) -> (ClientBuilder, bool) {
    // A policy may be all that keeps a client from a private address, so it must not be replaced.
    // Only this text shows that one was set.
    let shown = format!("{builder:?}");
    if let (None, Some((_, own))) = (&policy, shown.split_once("redirect_policy: ")) {
        return (builder, own.starts_with("Policy(None)"));
    }
    let policy = policy.unwrap_or_default();
    let watched = Policy::custom(move |attempt| {
        match WAS_REDIRECTED.get() {
            Some(_) => WAS_REDIRECTED.set(Some(true)),
            None => _ = STRAYS.fetch_add(1, SeqCst),
        }
        policy.redirect(attempt)
    });
    (builder.redirect(watched), true)
}

/// The redirects of one request.
pub(super) struct Redirects {
    seen: bool,
    strays_before: u64,
}

impl Redirects {
    pub fn new() -> Self {
        Self { seen: false, strays_before: STRAYS.load(SeqCst) }
    }

    pub fn during<T>(&mut self, poll: impl FnOnce() -> T) -> T {
        let outer = WAS_REDIRECTED.replace(Some(false));
        let output = poll();
        let seen = WAS_REDIRECTED.get() == Some(true);
        WAS_REDIRECTED.set(outer.map(|outer| outer || seen));
        self.seen |= seen;
        output
    }

    pub fn any(&self) -> bool {
        self.seen || STRAYS.load(SeqCst) != self.strays_before
    }
}
