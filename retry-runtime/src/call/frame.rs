//! What a call keeps across its attempts: two words, until something goes wrong.

use std::{
    fmt::Display,
    mem::{self, ManuallyDrop},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use super::{Admitted, Scene, store::Store};
use crate::{
    Classify, Decision, Interrupted, KeyRef, Retrying, Verdict,
    engine::{Failed, Reported, Run, Settings, Stamp},
    nesting::{self, Event, Inside, Kind, Mark},
};

pub struct Frame<S: Store> {
    /// Dropped by hand, so that only the check for `None` is inlined into the user's function.
    trouble: ManuallyDrop<Option<Box<Trouble<S>>>>,
    started: Stamp,
    inside: Inside,
    /// Set if the library ended the latest attempt.
    pub(super) interrupted: Option<Interrupted>,
}

/// Made at the first failure, inner give-up or wait for an upstream.
struct Trouble<S: Store> {
    run: Option<Run>,
    inner_give_ups: Vec<Kind>,
    errors: S,
    interrupt: Option<fn(Interrupted) -> S::Error>,
}

impl<S: Store> Frame<S> {
    #[inline(always)]
    pub(super) fn new(settings: &Settings) -> Self {
        Self { trouble: ManuallyDrop::new(None), started: Stamp::if_needed(settings), inside: Inside::default(), interrupted: None }
    }

    #[inline(always)]
    pub(super) fn run(&self) -> Option<&Run> {
        self.trouble.as_ref()?.run.as_ref()
    }

    pub(super) fn elapsed(&self, settings: &Settings) -> Duration {
        let now = settings.clock.now();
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

    #[inline(always)]
    pub(super) fn succeeded(&mut self) {
        if self.trouble.is_some() {
            self.recovered();
        }
    }

    #[cold]
    #[inline(never)]
    fn recovered(&mut self) {
        if let Some(run) = &mut self.trouble().run {
            run.succeeded();
        }
    }

    /// Spares each plain function the code that builds a scene.
    #[cold]
    #[inline(never)]
    pub(super) fn failed_plainly(
        &mut self,
        error: S::Error,
        settings: &Settings,
        classify: fn(&S::Error) -> Verdict,
    ) -> Option<S::Error>
    where
        S::Error: Display,
    {
        self.failed(error, &Scene::new(settings, classify), &mut |_, _| {})
    }

    /// Gives the call's error if the call is over and has nothing left to wait for.
    #[cold]
    #[inline(never)]
    pub(super) fn failed(
        &mut self,
        error: S::Error,
        scene: &Scene<'_, S::Error>,
        on_retry: &mut dyn FnMut(&S::Error, &Retrying<'_>),
    ) -> Option<S::Error>
    where
        S::Error: Display,
    {
        let interrupted = self.interrupted.take();
        let verdict = interrupted
            .map_or_else(|| (scene.classify)(&error), |interrupted| interrupted.classify());
        let mut inside = mem::take(&mut self.inside);
        if scene.committed {
            inside.add(Event::Commit);
        }
        let started = self.started;
        let trouble = self.trouble();
        trouble.interrupt = scene.interrupt;
        let run = trouble.run.get_or_insert_with(|| {
            Run::attempting(scene.settings.name.into(), scene.settings, scene.key, started)
        });
        let failed = Failed {
            error: &error,
            verdict: &verdict,
            interrupted,
            inside,
            inner_give_ups: &mem::take(&mut trouble.inner_give_ups),
            key_changed: scene.key_changed,
            can_keep: S::CAN_KEEP,
        };
        let (decision, slot) = run.failed(&failed, scene.shared);
        if let Decision::Retry(wait) = decision {
            on_retry(&error, &run.retrying(&verdict, wait));
        }
        let unkept = slot.and_then(|slot| trouble.errors.put(slot, error));
        if matches!(decision, Decision::Retry(_)) || S::CAN_KEEP && run.is_storing() {
            return None;
        }
        run.block_until_stored();
        trouble.reported(unkept)
    }

    #[cold]
    #[inline(never)]
    pub(super) fn enter<'a>(
        &'a mut self,
        scene: Scene<'a, S::Error>,
    ) -> Pin<Box<impl Future<Output = Result<Admitted, S::Error>> + use<'a, S>>> {
        Box::pin(async move {
            let started = self.started;
            let trouble = self.trouble();
            trouble.interrupt = scene.interrupt;
            let run = trouble.run.get_or_insert_with(|| {
                Run::waiting(scene.settings.name.into(), scene.settings, scene.key, started)
            });
            let ticket = run.admit(scene.shared).await;
            trouble.reported(None).map_or(Ok(Admitted(ticket)), Err)
        })
    }

    #[cold]
    #[inline(never)]
    pub(super) fn ensure_run(&mut self, settings: &Settings, key: &KeyRef<'_>) {
        let started = self.started;
        self.trouble()
            .run
            .get_or_insert_with(|| Run::attempting(settings.name.into(), settings, key, started));
    }

    fn trouble(&mut self) -> &mut Trouble<S> {
        self.trouble.get_or_insert_with(|| {
            Box::new(Trouble {
                run: None,
                inner_give_ups: Vec::new(),
                errors: S::EMPTY,
                interrupt: None,
            })
        })
    }
}

impl<S: Store> Drop for Frame<S> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn release<S: Store>(frame: &mut Frame<S>) {
            *frame.trouble = None;
        }
        if self.trouble.is_some() {
            release(self);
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

/// See [`Call::pause`](super::Call::pause).
pub struct Pause<'a, S: Store>(pub(super) &'a mut Frame<S>);

impl<S: Store> Future for Pause<'_, S> {
    type Output = Option<S::Error>;

    #[cold]
    #[inline(never)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let trouble = self.0.trouble();
        if let Some(run) = &mut trouble.run {
            ready!(run.poll_resume(cx));
        }
        Poll::Ready(trouble.reported(None))
    }
}

impl<S: Store> Pause<'_, S> {
    /// For a function whose retries are off, and so whose call has ended.
    pub async fn last(self) -> S::Error {
        self.await.expect("with retries off, the first failure ends the call")
    }
}
