//! The events that wait for the writer, in bounded memory.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use retry_runtime::{
    Failure,
    review::{Applied, Receipt},
};
use tracing::Dispatch;

use crate::books::{Event, News};

/// The most that one lane holds.
pub(super) const LANE_BYTES: usize = 64 << 20;

pub(super) struct Pending {
    pub event: Arc<Event>,
    pub receipt: Receipt,
    pub since: Instant,
    /// When it goes to the log, unless it has been there or has nothing to log.
    pub due: Option<Instant>,
    /// The caller's, which need not be the writer thread's.
    pub subscriber: Dispatch,
}

impl Pending {
    pub fn is_overdue(&self, now: Instant) -> bool {
        self.due.is_some_and(|due| due <= now)
    }

    fn bytes(&self) -> usize {
        let text =
            |parts: [Option<&str>; 3]| parts.into_iter().flatten().map(str::len).sum::<usize>();
        let record = self.event.record().map_or(0, |record| {
            let failures = record.failures().iter().map(|failure| {
                size_of::<Failure>() + text([failure.tag(), failure.message(), failure.rejected()])
            });
            let effects = record.inner_effects().map(|(name, key)| text([Some(name), key, None]));
            text([Some(record.function()), record.tag(), record.idempotency_key()])
                + failures.chain(effects).sum::<usize>()
        });
        let call = match &self.event.news {
            News::Began(effect) => effect.job.as_ref().map_or(0, |(_, key)| key.len()),
            News::Ended(call, _) => {
                let effects = call.effects.iter().map(|it| {
                    let keys = it.within.iter().map(|(_, key)| key).chain([&it.key]);
                    keys.map(|key| size_of::<Applied>() + key.as_deref().map_or(0, str::len))
                        .sum::<usize>()
                });
                let ids = size_of::<u64>() * (call.struck.len() + call.causes.len());
                call.key.as_deref().map_or(0, str::len) + effects.sum::<usize>() + ids
            }
        };
        size_of::<Self>() + size_of::<Event>() + record + call
    }
}

/// Events in order of arrival.
#[derive(Default)]
pub(super) struct Lane {
    events: VecDeque<Pending>,
    bytes: usize,
}

impl Lane {
    /// Gives the event back if the lane would then hold more than `room`.
    pub fn offer(&mut self, pending: Pending, room: usize) -> Option<Pending> {
        let bytes = self.bytes + pending.bytes();
        if bytes > room {
            return Some(pending);
        }
        self.bytes = bytes;
        self.events.push_back(pending);
        None
    }

    /// Puts an event that was taken out ahead of the others.
    pub fn put_back(&mut self, pending: Pending) {
        self.bytes += pending.bytes();
        self.events.push_front(pending);
    }

    pub fn take(&mut self, most: usize) -> Vec<Pending> {
        let taken: Vec<_> = self.events.drain(..most.min(self.events.len())).collect();
        self.bytes -= taken.iter().map(Pending::bytes).sum::<usize>();
        taken
    }

    pub fn take_if(&mut self, test: impl Fn(&Pending) -> bool) -> Vec<Pending> {
        let taken: VecDeque<_>;
        (taken, self.events) = self.events.drain(..).partition(test);
        self.bytes -= taken.iter().map(Pending::bytes).sum::<usize>();
        taken.into()
    }

    pub fn first(&self) -> Option<&Pending> {
        self.events.front()
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }
}
