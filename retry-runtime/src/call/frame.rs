//! What a call keeps across its attempts: three words, until something goes wrong.

use std::{
    fmt::Display,
    mem::{self, ManuallyDrop},
    task::{Context, Poll, ready},
    time::Duration,
};

use super::{Admitted, Scene, store::Store};
use crate::{
    Classify, Decision, Interrupted, KeyRef, Retrying, Verdict,
    attempt::Past,
    engine::{Failed, Reported, Run, Settings, Stamp},
    nesting::{self, Event, Inside, Kind, Mark},
};

#[repr(C)] // in this order it takes the fewest stores to set up
pub struct Frame<'s, S: Store> {
    /// Dropped by hand, so that only the check for `None` is inlined into the user's function.
    trouble: ManuallyDrop<Option<Box<Trouble<S>>>>,
    pub(super) stage: Stage,
    inside: Inside,
    started: Stamp,
    pub(super) settings: &'s Settings,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Attempting,
    /// The library has ended the attempt, and its error is on the way to [`Frame::failed`].
    Interrupted(Interrupted),
    Pausing,
    /// The run learns of it when the frame is dropped, so that a success checks for one only once.
    Succeeded,
}

/// Made at the first failure, inner give-up or wait for an upstream.
struct Trouble<S: Store> {
    run: Option<Run>,
    inner_give_ups: Vec<Kind>,
    errors: S,
    interrupt: Option<fn(Interrupted) -> S::Error>,
}

impl<'s, S: Store> Frame<'s, S> {
    #[inline(always)]
    pub(super) fn new(settings: &'s Settings) -> Self {
        let started = Stamp::if_needed(settings);
        Self {
            trouble: ManuallyDrop::new(None),
            settings,
            started,
            inside: Inside::default(),
            stage: Stage::Attempting,
        }
    }

    /// What `attempt!()` and `feedback!()` read.
    #[inline(always)]
    pub fn past(&self) -> Option<Box<Past>> {
        self.run()?.past().map(Past::boxed)
    }

    #[inline(always)]
    pub(super) fn run(&self) -> Option<&Run> {
        self.trouble.as_ref()?.run.as_ref()
    }

    pub(super) fn elapsed(&self) -> Duration {
        let now = self.settings.clock.now();
        self.run()
            .map_or_else(|| self.started.until(now).unwrap_or_default(), |run| run.elapsed(now))
    }

    /// Takes note of what the calls inside an attempt did since `mark`. A success need not.
    #[inline(always)]
    pub(super) fn look_inside(&mut self, mark: Mark) {
        if mark.has_notes() {
            self.read_notes(mark);
        }
    }

    #[cold]
    #[inline(never)]
    fn read_notes(&mut self, mark: Mark) {
        let give_ups = mark.read(&mut self.inside);
        if !give_ups.is_empty() {
            nesting::merge(&mut self.trouble().inner_give_ups, give_ups);
        }
    }

    /// Takes a failure. Gives the call's error if the call is over and has nothing left to wait for.
    pub(super) fn failed(
        &mut self,
        error: S::Error,
        classify: &dyn Fn(&S::Error) -> Verdict,
        scene: &Scene<'_, S::Error>,
        on_retry: &mut dyn FnMut(&S::Error, &Retrying<'_>),
    ) -> Option<S::Error>
    where
        S::Error: Display,
    {
        let (verdict, interrupted) = match mem::replace(&mut self.stage, Stage::Pausing) {
            Stage::Interrupted(interrupted) => (interrupted.classify(), Some(interrupted)),
            _ => (classify(&error), None),
        };
        let mut inside = mem::take(&mut self.inside);
        if scene.committed {
            inside.add(Event::Commit);
        }
        let failed = Failed {
            error: &error,
            verdict: &verdict,
            interrupted,
            inside,
            inner_give_ups: &mem::take(&mut self.trouble().inner_give_ups),
            key_changed: scene.key_changed,
            can_keep: S::CAN_KEEP,
        };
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
        let trouble = self.trouble();
        trouble.interrupt = scene.interrupt;
        let unkept = slot.and_then(|slot| trouble.errors.put(slot, error));
        if is_over { trouble.reported(unkept) } else { None }
    }

    /// Waits until the next attempt is due. Gives the call's error if there is to be none.
    pub(super) fn poll_pause(&mut self, cx: &mut Context<'_>) -> Poll<Option<S::Error>> {
        if let Some(run) = &mut self.trouble().run {
            ready!(run.poll_resume(cx));
        }
        self.stage = Stage::Attempting;
        Poll::Ready(self.trouble().reported(None))
    }

    /// [`poll_pause`](Self::poll_pause), for a call with `cancel` or `upstream`.
    pub(super) async fn admit(&mut self, scene: Scene<'_, S::Error>) -> Result<Admitted, S::Error> {
        let Self { settings, started, .. } = *self;
        let trouble = self.trouble();
        trouble.interrupt = scene.interrupt;
        let run = trouble.run.get_or_insert_with(|| {
            Run::waiting(settings.name.into(), settings, scene.key, started)
        });
        let ticket = run.admit(scene.shared).await;
        trouble.reported(None).map_or(Ok(Admitted(ticket)), Err)
    }

    /// The run of a call that has begun an attempt.
    #[cold]
    #[inline(never)]
    pub(super) fn attempting(&mut self, key: &KeyRef<'_>) -> &mut Run {
        let Self { settings, started, .. } = *self;
        self.trouble()
            .run
            .get_or_insert_with(|| Run::attempting(settings.name.into(), settings, key, started))
    }

    fn trouble(&mut self) -> &mut Trouble<S> {
        let calm = || {
            Box::new(Trouble {
                run: None,
                inner_give_ups: Vec::new(),
                errors: S::EMPTY,
                interrupt: None,
            })
        };
        self.trouble.get_or_insert_with(calm)
    }

    #[cold]
    #[inline(never)]
    fn release(&mut self) {
        if let Some(mut trouble) = self.trouble.take()
            && let (Some(run), Stage::Succeeded) = (&mut trouble.run, self.stage)
        {
            run.succeeded();
        }
    }
}

impl<S: Store> Drop for Frame<'_, S> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.trouble.is_some() {
            self.release();
        }
    }
}

impl<S: Store> Trouble<S> {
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
