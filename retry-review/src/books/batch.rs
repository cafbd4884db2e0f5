//! One transaction of a process that makes calls.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use retry_runtime::{
    Record,
    review::{Began, Ended},
};

use super::{
    desk::Desk,
    intents::{self, HEARTBEAT, Strike},
    mending::{self, Success},
    needs_review, sums,
};
use crate::{
    db::{Store, values},
    error::Cause,
};

pub(crate) enum News {
    Began(Began),
    /// With the time at which it ended.
    Ended(Ended, i64),
}

pub(crate) struct Event {
    pub(crate) news: News,
    /// Its place among the events of this process.
    pub(crate) serial: u64,
    /// A commit that was given up on may have worked, and its events must not be filed twice.
    is_stored: AtomicBool,
}

impl Event {
    pub(crate) const fn new(news: News, serial: u64) -> Self {
        Self { news, serial, is_stored: AtomicBool::new(false) }
    }

    pub(crate) const fn record(&self) -> Option<&Record> {
        match &self.news {
            News::Began(effect) => Some(&effect.record),
            News::Ended(call, _) => call.record.as_ref(),
        }
    }

    /// Whether a call may be waiting for it.
    pub(crate) fn is_urgent(&self) -> bool {
        self.record().is_some_and(needs_review)
    }

    /// The effects that it accounts for.
    pub(crate) fn strikes(&self) -> impl Iterator<Item = Strike> {
        let call = if let News::Ended(call, _) = &self.news { Some(call) } else { None };
        call.into_iter()
            .flat_map(|call| call.struck.iter().map(|id| Strike::new(*id, call.succeeded)))
    }
}

#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) events: Vec<Arc<Event>>,
    pub(crate) strikes: Vec<Strike>,
    /// Records that have gone to the log since the last commit.
    pub(crate) unstored: u64,
}

/// This process, as the store knows it.
pub(crate) struct Process {
    id: i64,
    last_sign: Option<Instant>,
    batches: i64,
    /// The events of the latest batch, while it is unknown whether that was committed.
    in_question: Vec<Arc<Event>>,
}

impl Process {
    pub(crate) fn new() -> Self {
        let id = RandomState::new().hash_one(std::process::id()).cast_signed();
        Self { id, last_sign: None, batches: 0, in_question: Vec::new() }
    }

    pub(crate) fn commit(&mut self, store: &Store, batch: &Batch) -> Result<(), Cause> {
        let (db, started) = (store.begin()?, Instant::now());
        let is_due = self.last_sign.is_none_or(|at| at.elapsed() >= HEARTBEAT);
        let gives_sign = is_due || !self.in_question.is_empty();
        if gives_sign && self.give_sign_of_life(&db)? == self.batches {
            self.settle_question();
        }
        self.in_question.clear();

        let mut events: Vec<_> =
            batch.events.iter().filter(|it| !it.is_stored.load(Relaxed)).cloned().collect();
        events.sort_by_key(|event| event.serial);
        let (mut began, mut ended) = (Vec::new(), Vec::new());
        for event in &events {
            match &event.news {
                News::Began(effect) => began.push(effect),
                News::Ended(call, at) => ended.push((call, *at)),
            }
        }
        intents::write_down(&db, self.id, &began)?;
        let strikes =
            events.iter().flat_map(|event| event.strikes()).chain(batch.strikes.iter().copied());
        let came_back = intents::strike(&db, strikes.collect())?;

        // Most successes mend nothing, and those need not wait for a turn.
        let successes: Vec<_> =
            ended.iter().filter_map(|(call, at)| Success::of(call, *at)).collect();
        let has_records = ended.iter().any(|(call, _)| call.record.is_some());
        if has_records || !came_back.is_empty() || mending::may_mend(&db, self.id, &successes)? {
            let last_id = db.take_turn()?;
            intents::withdraw(&db, &came_back)?;
            intents::note_successes(&db, self.id, &successes)?;
            let keys = ended.iter().filter_map(|(call, _)| call.key.clone()).collect();
            let causes = ended.iter().flat_map(|(call, _)| &call.causes).copied();
            let mut desk = Desk::load(&db, last_id, keys, causes.map(u64::cast_signed).collect())?;
            ended.iter().try_for_each(|(call, at)| desk.file_call(call, *at))?;
            desk.finish()?;
            self.batches += 1;
            db.execute(
                "UPDATE processes SET batch = ? WHERE id = ?",
                values![self.batches, self.id],
            )?;
            self.in_question = events.clone();
        }
        if batch.unstored > 0 {
            sums::count_unstored(&db, batch.unstored)?;
        }
        db.commit()?;
        self.settle_question();
        self.in_question.clear();
        if gives_sign {
            self.last_sign = Some(started);
        }
        Ok(())
    }

    /// From now on, what it has not struck out is in doubt.
    pub(crate) fn end(&self, store: &Store) -> Result<(), Cause> {
        let db = store.begin()?;
        db.execute(
            "UPDATE processes SET has_ended = 1, seen_ms = NOW_MS WHERE id = ?",
            values![self.id],
        )?;
        db.commit()
    }

    /// Gives its latest batch in the store. The row is locked by a commit that is still under way.
    fn give_sign_of_life(&self, db: &Store) -> Result<i64, Cause> {
        let sql = "INSERT INTO processes VALUES (?, NOW_MS, 0, 0)
                   ON CONFLICT (id) DO UPDATE SET seen_ms = NOW_MS RETURNING batch";
        Ok(db.one(sql, &values![self.id])?.take())
    }

    fn settle_question(&self) {
        self.in_question.iter().for_each(|event| event.is_stored.store(true, Relaxed));
    }
}
