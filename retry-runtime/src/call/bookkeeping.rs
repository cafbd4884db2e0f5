//! Tells the ledgers that an effect begins, and that a call has ended.
//!
//! While there is a ledger, an effect or a call with a key has a log from its start, which holds its books.

use std::{mem, sync::Arc};

use super::state::{CallState, Describe, open_books, whole_key};
use crate::{
    context::{self, Cause, Log, Trace},
    model::{Effect, Outcome},
    record::{
        CallId, Record, Within, new_id,
        review::{self, Applied, Began, Ended, News},
    },
};

impl<D: Describe> CallState<D> {
    /// Whether this is an effect that may have to be written down.
    #[inline(always)]
    pub fn keeps_books(&self) -> bool {
        self.settings().effect.is_unrepeatable() && self.log.is_some()
    }

    /// Opens the books afresh, for a hand-written loop that has been given its key.
    #[cold]
    pub(super) fn reopen_books(&mut self) {
        let Some(new) = open_books(&self.described) else { return };
        let job = new.lock().books.job.take();
        self.log.get_or_insert(new).lock().books.job = job;
        self.is_eventful = true;
    }

    /// Writes the effect down, in place of any entry that it has, unless it has waited for that one.
    #[cold]
    pub fn write_down(&mut self, will_wait: bool) {
        let Some(log) = (*self.log).clone().filter(|_| self.keeps_books() && review::has_ledger())
        else {
            return;
        };
        let (id, own) = (new_id(), log.lock().books.own);
        if own.is_some_and(|(_, has_waited)| has_waited) || log.lock().has_ended() {
            return;
        }
        log.lock().books.own = Some((id, will_wait));
        let around = self.logs_around();
        let job = around.iter().chain([&log]).map(|outer| outer.lock()).find_map(|outer| {
            let job = outer.books.job.clone().filter(|_| !outer.has_ended())?;
            Some((job, outer.now.inside.fresh_key))
        });
        let is_keyed = self.is_keyed();
        let (job, is_fresh) = job.unzip();
        let CallId { function, idempotency_key } =
            log.lock().books.effect.insert(self.id()).clone();
        let record = Record::unfinished(function, self.settings().effect, idempotency_key);
        context::apart(|| review::strike(own.map(|(id, _)| id).into_iter().collect()));
        let is_protected = is_keyed && is_fresh != Some(true);
        let began = Began { id, record, job, is_protected, within: self.within() };
        context::apart(|| review::deliver(News::Began(&began), will_wait.then(|| self.unstored())));
    }

    /// The wait comes on top of the call's limits, so that a slow store changes no result.
    pub async fn write_down_and_wait(&mut self) {
        self.write_down(true);
        if self.has_unstored() {
            let began = self.now();
            self.unstored().wait().await;
            self.extend_limits(began);
        }
    }

    fn within(&self) -> Within {
        self.running.as_ref().map(|running| running.within.clone()).unwrap_or_default()
    }

    /// The logs of the calls around this one, outermost first.
    fn logs_around(&self) -> Vec<Arc<Log>> {
        context::without_seats(match &*self.running {
            Some(running) => running.around.clone(),
            None if context::is_inside() => context::logs(),
            None => Vec::new(),
        })
    }

    #[cold]
    pub(super) fn close_books(
        &mut self,
        record: Option<Record>,
        trace: Trace,
        is_reviewed: bool,
        is_keyed: bool,
    ) {
        let (call, effect) = (self.id(), self.settings().effect);
        let (succeeded, key) = (trace == Trace::Success, whole_key(self.described.key()));
        let in_doubt = record.as_ref().is_some_and(Record::in_doubt);
        let lists_effects = in_doubt || succeeded && key.is_some();
        let applied = |is_protected| Applied {
            function: call.function.clone(),
            key: call.idempotency_key.clone(),
            is_protected,
            is_certain: succeeded && !in_doubt,
            within: self.within(),
        };

        let mut ended = Ended {
            function: call.function.clone(),
            key,
            succeeded,
            is_at_most_once: effect == Effect::AtMostOnce,
            ..Ended::default()
        };
        let (mut own, mut inner_job) = (None, None);
        if let Some(log) = &*self.log {
            let log = &mut *log.lock();
            (own, ended.struck) =
                (log.books.own.take().map(|(id, _)| id), mem::take(&mut log.books.held));
            ended.is_reviewed_inside = log.books.is_reviewed_inside;
            (ended.causes, inner_job) = match succeeded {
                true => (log.books.take_mended(log.attempt), None),
                false => log.books.take_causes(in_doubt),
            };
            if lists_effects {
                ended.effects.extend(log.effects.applied());
                let is_unsafe = log.has_unlisted_effect() || log.effects.changed_key();
                ended.effects.extend(is_unsafe.then(|| applied(false)));
            }
        }
        if lists_effects && (effect.is_unrepeatable() || in_doubt && ended.effects.is_empty()) {
            let has_committed = record.as_ref().is_some_and(|it| it.outcome == Outcome::Committed);
            ended.effects.push(applied(is_keyed && !has_committed));
        }
        ended.id = own.unwrap_or_else(new_id);

        // A success is known only to the calls around this one, so it is theirs to strike out.
        let mut own = own.into_iter().collect();
        let around = self.logs_around();
        if let Some(outermost) =
            around.iter().find(|outer| succeeded && !in_doubt && !outer.lock().has_ended())
        {
            outermost.lock().books.held.append(&mut own);
        }
        ended.struck.append(&mut own);
        if let Some(outer) =
            around.last().filter(|_| is_reviewed || !succeeded && !ended.causes.is_empty())
        {
            let passed_on = ended.causes.iter().filter(|_| ended.key.is_none());
            let ids = passed_on.copied().chain([ended.id]).collect();
            let job = ended.key.clone().map(|key| (call.function, key)).or(inner_job);
            let outer = &mut *outer.lock();
            outer.books.note_failure(Cause { ids, job, attempt: outer.attempt });
        }

        // A job that a failure is listed under must be in the list when it returns.
        let is_awaited = record.as_ref().is_some_and(Record::needs_review)
            || ended.is_reviewed_inside && ended.key.is_some();
        ended.record = record;
        if ended.record.is_some() || !ended.struck.is_empty() || succeeded && ended.key.is_some() {
            context::apart(|| {
                review::deliver(News::Ended(&ended), is_awaited.then(|| self.unstored()))
            });
        }
    }
}
