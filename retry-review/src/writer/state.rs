//! What waits for the store, and when each thing is due. It neither waits nor logs.

use std::{
    collections::{HashMap, VecDeque},
    mem,
    sync::Arc,
    thread::ThreadId,
    time::{Duration, Instant},
};

use retry_runtime::{Record, review::Receipt};

use super::lane::{LANE_BYTES, Lane, Pending};
use crate::books::{Batch, Event, HEARTBEAT, News, Strike};

/// How long a call waits for the store, and how long if that is known to be down.
pub(super) const WAIT: Duration = Duration::from_secs(2);
const BRIEF_WAIT: Duration = Duration::from_millis(100);
/// While the store is down, one call in this time waits briefly, in case it has just come back.
const PROBE_GAP: Duration = Duration::from_secs(1);
const RETRY_GAP: Duration = Duration::from_millis(250);
/// An effect is struck out no sooner than this after its call returns, so that the caller has acted on
/// the result. It then shares a commit with whatever comes in as long again.
const LINGER: Duration = Duration::from_millis(50);
/// Waiting a little longer lets one statement strike out many.
const RIPE: Duration = Duration::from_millis(75);
/// The most of each lane in one transaction, which keeps other processes' waits short.
const BATCH: usize = 500;
const STRIKES: usize = 20 * BATCH;

#[derive(Default)]
pub(super) struct State {
    /// Events whose calls are waiting.
    pub urgent: Lane,
    /// Other records.
    pub unhurried: Lane,
    /// Successes, and the effects and failing jobs that have gone to the log. They wait as long as it takes.
    owed: Lane,
    strikes: VecDeque<(Strike, Instant)>,
    /// The effects that have begun and are not struck out, and whether the store may have each.
    in_flight: HashMap<u64, bool>,
    /// The batch that is being committed, where the watcher can reach it.
    writing: Vec<Pending>,
    events: u64,
    /// When the store was asked for something that it has not answered yet.
    pub busy_since: Option<Instant>,
    last_try: Option<Instant>,
    /// Why the latest try failed, if it did.
    pub last_fault: Option<Arc<str>>,
    /// The watcher is awake.
    pub is_watched: bool,
    /// It has kept an event waiting to the end, and has not worked since.
    pub is_down: bool,
    last_probe: Option<Instant>,
    pub used: bool,
    pub had_effects: bool,
    /// The thread that dropped the guard.
    pub closed_by: Option<ThreadId>,
    /// Effects that began after that, and are kept from going ahead for now.
    pub held: Option<Vec<Receipt>>,
    pub finished: bool,
}

impl State {
    /// Queues an event, or gives it back with the reason for which it must go to the log.
    pub fn add(&mut self, mut news: News, receipt: Receipt) -> Option<(Pending, &'static str)> {
        let now = Instant::now();
        match &mut news {
            News::Began(effect) => {
                self.in_flight.insert(effect.id, false);
                self.had_effects = true;
            }
            News::Ended(call, _) => {
                call.struck.retain(|id| self.in_flight.remove(id) == Some(true));
                if !call.record.as_ref().is_some_and(crate::books::needs_review) {
                    for strike in call.struck.drain(..).map(|id| Strike::new(id, call.succeeded)) {
                        match call.succeeded {
                            true => self.strikes.push_back((strike, now)),
                            // Nothing was applied, so it need not linger.
                            false => self.strikes.push_front((strike, ago(RIPE))),
                        }
                    }
                }
                if call.record.is_none() && !(call.succeeded && call.key.is_some()) {
                    return None;
                }
            }
        }
        self.events += 1;
        let event = Arc::new(Event::new(news, self.events));
        let subscriber = tracing::dispatcher::get_default(Clone::clone);
        let mut pending = Pending {
            due: event.record().map(|_| now + WAIT),
            event,
            receipt,
            since: now,
            subscriber,
        };
        self.used |= pending.due.is_some();
        if self.is_down && pending.receipt.is_awaited() {
            if self.last_probe.is_some_and(|at| now - at < PROBE_GAP) {
                return Some((pending, "the store is down"));
            }
            (self.last_probe, pending.due) = (Some(now), Some(now + BRIEF_WAIT));
        }
        // Successes must leave room for doubts. One that is dropped only leaves its item open.
        let room = if pending.due.is_some() { LANE_BYTES } else { LANE_BYTES / 2 };
        let refused = self.lane(&pending).offer(pending, room).filter(|it| it.due.is_some());
        refused.map(|pending| (pending, "too many records are waiting"))
    }

    fn lane(&mut self, pending: &Pending) -> &mut Lane {
        match pending.due {
            None => &mut self.owed,
            Some(_) if pending.event.is_urgent() => &mut self.urgent,
            Some(_) => &mut self.unhurried,
        }
    }

    /// Keeps what the ledger still needs of an event that has gone to the log.
    pub fn owe(&mut self, pending: Pending, may_pass: bool) {
        let is_kept = match &pending.event.news {
            News::Began(_) => true,
            // Nothing waits for it, so it needs no review or was put back by hand.
            News::Ended(call, _) if !pending.receipt.is_awaited() && call.causes.is_empty() => {
                call.record.as_ref().is_some_and(Record::in_doubt)
            }
            News::Ended(..) => true,
        };
        let in_doubt = pending.event.record().is_some_and(Record::in_doubt);
        if !(is_kept && may_pass || in_doubt) {
            let now = Instant::now();
            self.strikes.extend(pending.event.strikes().map(|strike| (strike, now)));
        } else if may_pass {
            // If there is no room, its effects are never struck out, and so are in doubt in the end.
            self.owed
                .offer(Pending { due: None, receipt: Receipt::default(), ..pending }, LANE_BYTES);
        }
    }

    pub fn has_records(&self) -> bool {
        !self.urgent.is_empty() || !self.unhurried.is_empty()
    }

    pub fn has_debts(&self) -> bool {
        !self.owed.is_empty() || !self.strikes.is_empty()
    }

    fn oldest_debt(&self) -> Option<Instant> {
        self.owed
            .first()
            .map(|it| it.since)
            .into_iter()
            .chain(self.strikes.front().map(|it| it.1))
            .min()
    }

    /// When the writer next has work, if nothing else comes.
    pub fn next_batch_at(&self, now: Instant) -> Option<Instant> {
        let last_try = self.last_try.unwrap_or(now);
        if self.has_records() || self.closed_by.is_some() {
            return Some(now);
        }
        let debts = self.oldest_debt().map(|since| since + 2 * LINGER);
        if self.last_fault.is_some() && (debts.is_some() || self.is_down) {
            return Some(last_try + RETRY_GAP);
        }
        debts.into_iter().chain((!self.in_flight.is_empty()).then_some(last_try + HEARTBEAT)).min()
    }

    pub fn start_batch(&mut self, now: Instant) -> Batch {
        (self.busy_since, self.last_try) = (Some(now), Some(now));
        let is_closed = self.closed_by.is_some();
        let mut events = self.urgent.take(BATCH);
        events.extend(self.unhurried.take(BATCH));
        let mut strikes = Vec::new();
        let is_ripe = self.oldest_debt().is_some_and(|since| now - since >= RIPE);
        // A success must not be filed after a later failure of the same job.
        if is_ripe || is_closed || events.iter().any(|it| matches!(it.event.news, News::Ended(..)))
        {
            events.extend(self.owed.take(STRIKES));
            let ripe = self
                .strikes
                .iter()
                .take(STRIKES)
                .take_while(|(_, at)| is_closed || now - *at >= LINGER)
                .count();
            strikes.extend(self.strikes.drain(..ripe).map(|(strike, _)| strike));
        }
        events.retain(|pending| match &pending.event.news {
            News::Began(effect) => {
                self.in_flight.get_mut(&effect.id).map(|is_sent| *is_sent = true).is_some()
            }
            News::Ended(..) => true,
        });
        self.writing = events;
        let events = self.writing.iter().map(|pending| Arc::clone(&pending.event)).collect();
        Batch { events, strikes, unstored: 0 }
    }

    /// Gives the events of the batch that the watcher has not given up on.
    pub fn end_batch(&mut self, fault: Option<Arc<str>>) -> Vec<Pending> {
        self.is_down &= fault.is_some();
        (self.busy_since, self.last_fault) = (None, fault);
        mem::take(&mut self.writing)
    }

    pub fn put_back(&mut self, events: Vec<Pending>, strikes: &[Strike]) {
        events.into_iter().rev().for_each(|pending| self.lane(&pending).put_back(pending));
        strikes.iter().for_each(|strike| self.strikes.push_front((*strike, ago(RIPE))));
        // In a long outage, most effects end before they can be written down.
        self.owed.take_if(|it| matches!(&it.event.news, News::Began(effect) if !self.in_flight.contains_key(&effect.id)));
    }

    /// Takes the events that have waited in vain, whether or not they are being written.
    pub fn take_overdue(&mut self, now: Instant) -> Vec<Pending> {
        // A try that is only waiting for a lock ends soon, and may yet store its events.
        let is_stuck = self.busy_since.is_some_and(|since| now - since >= 2 * BRIEF_WAIT);
        let mut overdue: Vec<_> =
            self.writing.extract_if(.., |it| is_stuck && it.is_overdue(now)).collect();
        overdue.extend(self.urgent.take_if(|it| it.is_overdue(now)));
        overdue.extend(self.unhurried.take_if(|it| it.is_overdue(now)));
        self.is_down |= !overdue.is_empty();
        overdue
    }

    /// Whether everything that a person must see has been stored or logged.
    pub fn is_settled(&self) -> bool {
        !self.has_records() && self.writing.iter().all(|pending| pending.due.is_none())
    }
}

fn ago(time: Duration) -> Instant {
    Instant::now().checked_sub(time).unwrap_or_else(Instant::now)
}
