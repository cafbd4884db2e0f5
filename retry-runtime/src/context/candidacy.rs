//! How `failover` and the calls inside a candidate use its seat.

use std::{
    future::poll_fn,
    sync::Arc,
    task::{Poll, Waker},
};

use super::{
    log::{Entries, Log},
    seat::{Aside, Seat},
    stack::{LogOwner, has_logs, known_logs},
};
use crate::record::Record;

impl Entries {
    /// Whether nothing in this candidate would be repeated by another, given `idle` effects that have not applied.
    fn is_clean(&self, idle: usize) -> bool {
        self.running <= idle
            && !self.now.inside.left_something()
            && self.seat.as_ref().is_some_and(|seat| !seat.may_have_applied)
    }
}

/// One candidate's side of its log.
pub(crate) struct Candidacy(Arc<Log>);

impl Candidacy {
    pub fn new() -> Self {
        let log = Arc::<Log>::default();
        log.lock().seat = Some(Box::default());
        Self(log)
    }

    fn seat<T>(&self, work: impl FnOnce(&mut Seat) -> T) -> T {
        work(self.0.lock().seat.get_or_insert_default())
    }

    /// Lets its calls go on from where they stepped aside.
    pub fn resume(&self, has_successor: bool, has_waiting_rival: bool) {
        let wakers = self.seat(|seat| {
            (seat.has_successor, seat.resumes) = (has_successor, seat.resumes + 1);
            (seat.has_waiting_rival, seat.has_call) = (has_waiting_rival, false);
            std::mem::take(&mut seat.wakers)
        });
        wakers.into_iter().for_each(Waker::wake);
    }

    pub fn aside(&self) -> Option<Aside> {
        let log = self.0.lock();
        let (aside, idle) = log.seat.as_ref()?.aside?;
        log.is_clean(idle).then_some(aside)
    }

    /// Whether a call has stepped aside in the latest poll, and so has yet to begin its wait.
    pub fn is_newly_aside(&self) -> bool {
        self.seat(|seat| !seat.wakers.is_empty())
    }

    pub fn take_waived(&self) -> Vec<Record> {
        self.seat(|seat| std::mem::take(&mut seat.waived))
    }

    pub fn has_call(&self) -> bool {
        self.seat(|seat| seat.has_call)
    }

    /// Whether another may be tried, now that this one has failed.
    pub fn allows_another(&self) -> bool {
        self.seat(|seat| seat.has_call && !seat.is_answered) && self.0.lock().is_clean(0)
    }
}

impl LogOwner for Candidacy {
    fn log(&self) -> Option<&Arc<Log>> {
        Some(&self.0)
    }

    fn adopt(&mut self, _: Option<Arc<Log>>) {}
}

#[inline]
pub(crate) fn each_seat(mut report: impl FnMut(&mut Seat)) {
    if has_logs() {
        known_logs().iter().for_each(|log| _ = log.lock().seat.as_deref_mut().map(&mut report));
    }
}

/// The nearest candidate around this code that another could take over from. `idle` effects inside it are
/// running and have not applied.
pub(crate) fn replaceable_seat(idle: usize) -> Option<Arc<Log>> {
    known_logs().into_iter().rev().find(|log| {
        let log = log.lock();
        log.is_clean(idle) && log.seat.as_ref().is_some_and(|seat| seat.has_successor)
    })
}

/// While this lives, the candidate lets others attempt.
pub(crate) struct SteppedAside(Candidacy, u64);

impl SteppedAside {
    pub fn new(log: Arc<Log>, why: Aside, idle: usize) -> Self {
        let candidacy = Candidacy(log);
        let resumes = candidacy.seat(|seat| {
            seat.aside = Some((why, idle));
            seat.resumes
        });
        Self(candidacy, resumes)
    }

    pub fn has_waiting_rival(&self) -> bool {
        self.0.seat(|seat| seat.has_waiting_rival)
    }

    /// Waits until no other candidate can do better.
    pub async fn resumed(&self) {
        poll_fn(|cx| {
            self.0.seat(|seat| {
                if seat.resumes != self.1 {
                    return Poll::Ready(());
                }
                seat.wakers.push(cx.waker().clone());
                Poll::Pending
            })
        })
        .await;
    }
}

impl Drop for SteppedAside {
    fn drop(&mut self) {
        self.0.seat(|seat| seat.aside = None);
    }
}
