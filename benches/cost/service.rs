//! The call that every contender wraps.

use std::{
    hint::black_box,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    task::Poll,
};

use retry_runtime::{Classify, Interrupted};

#[derive(Clone, Debug, thiserror::Error, Classify)]
pub enum Error {
    #[error("the service is busy ({status})")]
    #[classify(transient)]
    Busy { status: u64 },
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl Error {
    pub const fn is_transient(&self) -> bool {
        matches!(self, Self::Busy { .. })
    }
}

pub type Reply = Result<u64, Error>;

#[derive(Default)]
pub struct Service {
    failures_left: AtomicU32,
}

impl Service {
    pub fn fail_next(&self, calls: u32) {
        self.failures_left.store(calls, Relaxed);
    }

    #[inline(never)]
    pub fn reply(&self) -> Reply {
        match self.failures_left.load(Relaxed).checked_sub(1) {
            None => Ok(black_box(7)),
            Some(left) => {
                self.fail_next(left);
                Err(black_box(Error::Busy { status: 503 }))
            }
        }
    }

    /// Replies after being pending `PENDING` times.
    pub async fn call<const PENDING: u8>(&self) -> Reply {
        let mut pending = PENDING;
        std::future::poll_fn(move |_| {
            if black_box(pending) == 0 {
                return Poll::Ready(());
            }
            pending -= 1;
            Poll::Pending
        })
        .await;
        self.reply()
    }
}
