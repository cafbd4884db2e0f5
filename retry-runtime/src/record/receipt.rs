//! Waits for the sinks to store records.

use std::{
    collections::VecDeque,
    future::poll_fn,
    mem,
    pin::Pin,
    sync::{Mutex, PoisonError},
    task::Poll,
    time::Duration,
};

use futures_timer::Delay;
use tokio::sync::mpsc;

use crate::time::{IS_JAVASCRIPT, block_on};

const PATIENCE: Duration = Duration::from_secs(5);
const BLOCKING_PATIENCE: Duration = Duration::from_millis(100);
/// Past this many, inner calls wait for their own records, so that a batch cannot outrun a sink.
const MOST_HANDED_OVER: usize = 1000;

/// The last records that a thread blocked for in vain.
static OVERDUE: Mutex<Unstored> = Mutex::new(Unstored(VecDeque::new()));

/// Holds a call back until its record is stored. Drop it to let the call return.
#[derive(Debug, Default)]
pub struct Receipt(Option<mpsc::Sender<()>>);

impl Receipt {
    /// Whether a call is waiting for this receipt.
    #[must_use]
    pub fn is_awaited(&self) -> bool {
        self.0.as_ref().is_some_and(|sender| !sender.is_closed())
    }

    pub(super) fn copy(&self) -> Self {
        Self(self.0.clone())
    }
}

/// The records whose [`Receipt`]s a sink still holds, oldest first.
#[derive(Default)]
pub(crate) struct Unstored(VecDeque<mpsc::Receiver<()>>);

impl Unstored {
    pub(super) fn issue(&mut self) -> Receipt {
        let (receipt, stored) = mpsc::channel(1);
        self.0.push_back(stored);
        Receipt(Some(receipt))
    }

    pub fn all_stored(&mut self) -> bool {
        while self.0.front().is_some_and(mpsc::Receiver::is_closed) {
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
            while let Some(oldest) = self.0.front_mut() {
                if oldest.poll_recv(cx).is_pending() {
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
