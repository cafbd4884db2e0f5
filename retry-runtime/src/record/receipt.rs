//! Waits for the sinks to store records.

use std::{
    collections::VecDeque,
    future::poll_fn,
    mem,
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    task::{Context, Poll, Waker},
    time::Duration,
};

use futures_timer::Delay;

use crate::time::{IS_JAVASCRIPT, block_on};

const PATIENCE: Duration = Duration::from_secs(5);
const BLOCKING_PATIENCE: Duration = Duration::from_millis(100);
/// Past this many, inner calls wait for their own records, so that a batch cannot outrun a sink.
const MOST_HANDED_OVER: usize = 1000;

/// The last records that a thread blocked for in vain.
static OVERDUE: Mutex<Unstored> = Mutex::new(Unstored(VecDeque::new()));

/// Holds a call back until its record is stored. Drop it to let the call return.
#[derive(Debug, Default)]
pub struct Receipt(Option<Arc<Issued>>);

/// What the copies of a receipt share. Dropping it wakes the call.
#[derive(Debug)]
struct Issued(Weak<Awaited>);

/// The call's side of a receipt.
#[derive(Debug, Default)]
struct Awaited(Mutex<(bool, Option<Waker>)>);

impl Awaited {
    /// Whether the record is stored, and whom to wake when it is.
    fn lock(&self) -> MutexGuard<'_, (bool, Option<Waker>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn poll(&self, cx: &Context<'_>) -> Poll<()> {
        let (is_stored, waker) = &mut *self.lock();
        *waker = Some(cx.waker().clone());
        if *is_stored { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl Drop for Issued {
    fn drop(&mut self) {
        let waker =
            self.0.upgrade().and_then(|awaited| mem::replace(&mut *awaited.lock(), (true, None)).1);
        waker.into_iter().for_each(Waker::wake);
    }
}

impl Receipt {
    /// Whether a call is waiting for this receipt.
    #[must_use]
    pub fn is_awaited(&self) -> bool {
        self.0.as_ref().is_some_and(|issued| issued.0.strong_count() > 0)
    }

    pub(super) fn copy(&self) -> Self {
        Self(self.0.clone())
    }
}

/// The records whose [`Receipt`]s a sink still holds, oldest first.
#[derive(Default)]
pub(crate) struct Unstored(VecDeque<Arc<Awaited>>);

impl Unstored {
    pub(super) fn issue(&mut self) -> Receipt {
        let awaited = Arc::default();
        let issued = Issued(Arc::downgrade(&awaited));
        self.0.push_back(awaited);
        Receipt(Some(issued.into()))
    }

    pub fn all_stored(&mut self) -> bool {
        while self.0.front().is_some_and(|oldest| oldest.lock().0) {
            self.0.pop_front();
        }
        self.0.is_empty()
    }

    pub fn append(&mut self, other: &mut Self) {
        self.0.append(&mut other.0);
    }

    /// Takes over the wait for `other`, if there is room.
    pub fn take_over(&mut self, other: &mut Self) {
        if self.all_stored() || self.0.len() + other.0.len() <= MOST_HANDED_OVER {
            self.append(other);
        }
    }

    pub async fn wait(&mut self) {
        self.wait_for(PATIENCE).await;
        self.0.clear();
    }

    /// Blocks this thread, which may be an executor's: so only briefly, and not at all while a sink
    /// is known to be behind.
    pub fn block_briefly(&mut self) {
        let overdue = || OVERDUE.lock().unwrap_or_else(PoisonError::into_inner);
        let mut own = mem::take(self);
        if !IS_JAVASCRIPT && !own.all_stored() && overdue().all_stored() {
            block_on(own.wait_for(BLOCKING_PATIENCE));
            overdue().take_over(&mut own);
        }
    }

    async fn wait_for(&mut self, patience: Duration) {
        // Real time, because a paused clock would jump to the end while a sink's thread works.
        let mut patience = Delay::new(patience);
        poll_fn(|cx| {
            while let Some(oldest) = self.0.front() {
                if oldest.poll(cx).is_pending() {
                    return Pin::new(&mut patience).poll(cx).map(|()| {
                        tracing::warn!(target: "retry::sink", "a call returned before its record was stored");
                    });
                }
                self.0.pop_front();
            }
            Poll::Ready(())
        })
        .await;
    }
}
