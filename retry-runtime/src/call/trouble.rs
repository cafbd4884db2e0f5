//! A call that did not simply succeed: its run, and the errors that it may yet return.

use std::{
    fmt::Display,
    mem,
    task::{Context, Poll, ready},
};

use super::{Admitted, Scene, frame::Basics, store::Store};
use crate::{
    Classify, Decision, Interrupted, KeyRef, Retrying, Verdict,
    engine::{Failed, Reported, Run},
    nesting::{Event, Kind},
};

pub(super) struct Trouble<'s, S: Store> {
    pub basics: Basics<'s>,
    pub run: Option<Run>,
    pub inner_give_ups: Vec<Kind>,
    /// From a failure until the next attempt is due.
    pub is_pausing: bool,
    errors: S,
    interrupt: Option<fn(Interrupted) -> S::Error>,
}

impl<'s, S: Store> Trouble<'s, S> {
    pub const fn new(basics: Basics<'s>) -> Self {
        Self {
            basics,
            run: None,
            inner_give_ups: Vec::new(),
            is_pausing: false,
            errors: S::EMPTY,
            interrupt: None,
        }
    }

    /// Takes a failure. Gives the call's error if the call is over and has nothing left to wait for.
    pub fn failed(
        &mut self,
        error: S::Error,
        classify: &dyn Fn(&S::Error) -> Verdict,
        scene: &Scene<'_, S::Error>,
        on_retry: &mut dyn FnMut(&S::Error, &Retrying<'_>),
    ) -> Option<S::Error>
    where
        S::Error: Display,
    {
        let interrupted = self.basics.interrupted.take();
        let verdict =
            interrupted.map_or_else(|| classify(&error), |interrupted| interrupted.classify());
        let mut inside = mem::take(&mut self.basics.inside);
        if scene.committed {
            inside.add(Event::Commit);
        }
        let failed = Failed {
            error: &error,
            verdict: &verdict,
            interrupted,
            inside,
            inner_give_ups: &mem::take(&mut self.inner_give_ups),
            key_changed: scene.key_changed,
            can_keep: S::CAN_KEEP,
        };
        self.interrupt = scene.interrupt;
        self.is_pausing = true;
        let run = self.attempting(scene.key);
        let (decision, slot) = run.failed(&failed, scene.shared);
        let is_over = match decision {
            Decision::Retry(wait) => {
                on_retry(&error, &run.retrying(&verdict, wait));
                false
            }
            Decision::Stop(_) if S::CAN_KEEP && run.is_storing() => false,
            Decision::Stop(_) => {
                run.block_until_stored();
                true
            }
        };
        let unkept = slot.and_then(|slot| self.errors.put(slot, error));
        if is_over { self.reported(unkept) } else { None }
    }

    /// Waits until the next attempt is due. Gives the call's error if there is to be none.
    pub fn poll_pause(&mut self, cx: &mut Context<'_>) -> Poll<Option<S::Error>> {
        if let Some(run) = &mut self.run {
            ready!(run.poll_resume(cx));
        }
        self.is_pausing = false;
        Poll::Ready(self.reported(None))
    }

    /// [`poll_pause`](Self::poll_pause), for a call with `cancel` or `upstream`.
    pub async fn admit(&mut self, scene: Scene<'_, S::Error>) -> Result<Admitted, S::Error> {
        let Basics { settings, started, .. } = self.basics;
        self.interrupt = scene.interrupt;
        let run = self.run.get_or_insert_with(|| {
            Run::waiting(settings.name.into(), settings, scene.key, started)
        });
        let ticket = run.admit(scene.shared).await;
        self.reported(None).map_or(Ok(Admitted(ticket)), Err)
    }

    /// The run of a call that has begun an attempt.
    pub fn attempting(&mut self, key: &KeyRef<'_>) -> &mut Run {
        let Basics { settings, started, .. } = self.basics;
        self.run
            .get_or_insert_with(|| Run::attempting(settings.name.into(), settings, key, started))
    }

    /// The error for the caller, if the run has stopped. `unkept` is one that the store could not hold.
    fn reported(&mut self, unkept: Option<S::Error>) -> Option<S::Error> {
        let error = match self.run.as_ref()?.reported()? {
            Reported::Kept(slot) => unkept.or_else(|| self.errors.take(slot)),
            Reported::Interrupted(interrupted) => {
                self.interrupt.map(|interrupt| interrupt(interrupted))
            }
        };
        Some(error.expect("the attribute keeps or converts every error that the engine can report"))
    }
}
