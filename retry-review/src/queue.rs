//! The records that wait for the writer, in bounded memory.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use retry_runtime::{Failure, Record, review::Receipt};
use tracing::Dispatch;

/// The most that one lane holds.
const LANE_BYTES: usize = 64 << 20;

pub(crate) struct Pending {
    pub(crate) record: Arc<Record>,
    pub(crate) receipt: Receipt,
    pub(crate) since: Instant,
    /// The caller's, which need not be the writer thread's.
    pub(crate) subscriber: Dispatch,
}

impl Pending {
    pub(crate) fn new(record: &Record, receipt: Receipt) -> Self {
        let subscriber = tracing::dispatcher::get_default(Dispatch::clone);
        Self { record: Arc::new(record.clone()), receipt, since: Instant::now(), subscriber }
    }

    fn bytes(&self) -> usize {
        let text =
            |parts: [Option<&str>; 3]| parts.into_iter().flatten().map(str::len).sum::<usize>();
        let record = &self.record;
        let failures = record.failures().iter().map(|failure| {
            size_of::<Failure>() + text([failure.tag(), failure.message(), failure.rejected()])
        });
        let effects = record.inner_effects().map(|(name, key)| text([Some(name), key, None]));
        size_of::<Self>()
            + effects.sum::<usize>()
            + size_of::<Record>()
            + text([Some(record.function()), record.tag(), record.idempotency_key()])
            + failures.sum::<usize>()
    }
}

/// Records in order of arrival.
#[derive(Default)]
pub(crate) struct Lane {
    records: VecDeque<Pending>,
    bytes: usize,
}

impl Lane {
    /// Gives the record back if there is no room for it.
    pub(crate) fn offer(&mut self, pending: Pending) -> Option<Pending> {
        let bytes = self.bytes + pending.bytes();
        if bytes > LANE_BYTES {
            return Some(pending);
        }
        self.bytes = bytes;
        self.records.push_back(pending);
        None
    }

    /// Puts records that were taken out, oldest first, ahead of the others.
    pub(crate) fn put_back(&mut self, taken: Vec<Pending>) {
        for pending in taken.into_iter().rev() {
            self.bytes += pending.bytes();
            self.records.push_front(pending);
        }
    }

    pub(crate) fn take(&mut self, most: usize) -> Vec<Pending> {
        let taken: Vec<_> = self.records.drain(..most.min(self.records.len())).collect();
        self.bytes -= taken.iter().map(Pending::bytes).sum::<usize>();
        taken
    }

    pub(crate) fn take_older_than(&mut self, wait: Duration) -> Vec<Pending> {
        self.take(self.records.iter().take_while(|pending| pending.since.elapsed() >= wait).count())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.records.is_empty()
    }
}
