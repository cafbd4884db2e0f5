//! Waits for the sinks to store a record.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{Mutex, PoisonError},
    task::{Context, Poll},
    time::Duration,
};

use futures_timer::Delay;
use tokio::sync::mpsc::Receiver;

use crate::clock::block_on;

const PATIENCE: Duration = Duration::from_secs(5);
const BLOCKING_PATIENCE: Duration = Duration::from_millis(100);

/// The receipts of the last record that a thread blocked for in vain.
static OVERDUE: Mutex<Option<Receiver<()>>> = Mutex::new(None);

/// Ready once every [`Receipt`](super::Receipt) of one record is dropped.
pub(crate) struct Stored {
    receipts: Receiver<()>,
    /// Real time, because a paused clock would jump to the end while a sink's thread works.
    patience: Delay,
}

impl Stored {
    pub(super) fn new(receipts: Receiver<()>) -> Self {
        Self { receipts, patience: Delay::new(PATIENCE) }
    }

    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.receipts.poll_recv(cx).is_ready() {
            Poll::Ready(())
        } else {
            Pin::new(&mut self.patience).poll(cx).map(|()| {
                tracing::warn!(target: "retry::sink", "a call returned before its record was stored");
            })
        }
    }

    /// Blocks this thread, which may be an executor's: so only briefly, and not at all while a sink
    /// is known to be behind.
    pub fn block_briefly(mut self) {
        let overdue = || OVERDUE.lock().unwrap_or_else(PoisonError::into_inner);
        if overdue().as_ref().is_some_and(|receipts| !receipts.is_closed()) {
            return;
        }
        self.patience.reset(BLOCKING_PATIENCE);
        block_on(poll_fn(|cx| self.poll(cx)));
        if !self.receipts.is_closed() {
            *overdue() = Some(self.receipts);
        }
    }
}
