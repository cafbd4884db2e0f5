//! What a call keeps across its attempts: two words, until something goes wrong.

use std::{
    mem::{self, ManuallyDrop},
    time::Duration,
};

use super::{store::Store, trouble::Trouble};
use crate::{
    Interrupted,
    engine::{Run, Settings, Stamp},
    nesting::{self, Inside, Mark},
};

/// It is dropped by hand, so that only one check is inlined into the user's function.
pub struct Frame<'s, S: Store>(ManuallyDrop<State<'s, S>>);

enum State<'s, S: Store> {
    Calm(Basics<'s>),
    /// From the first failure, inner give-up or wait for an upstream.
    Troubled(Box<Trouble<'s, S>>),
}

/// What every call needs.
#[derive(Clone, Copy)]
pub(super) struct Basics<'s> {
    pub settings: &'s Settings,
    pub started: Stamp,
    pub inside: Inside,
    /// Set if the library ended the latest attempt.
    pub interrupted: Option<Interrupted>,
}

impl<'s, S: Store> Frame<'s, S> {
    #[inline(always)]
    pub(super) fn new(settings: &'s Settings) -> Self {
        let started = Stamp::if_needed(settings);
        Self(ManuallyDrop::new(State::Calm(Basics {
            settings,
            started,
            inside: Inside::default(),
            interrupted: None,
        })))
    }

    #[inline(always)]
    pub(super) fn troubled(&self) -> Option<&Trouble<'s, S>> {
        match &*self.0 {
            State::Calm(_) => None,
            State::Troubled(trouble) => Some(trouble),
        }
    }

    pub(super) fn trouble(&mut self) -> &mut Trouble<'s, S> {
        if let State::Calm(basics) = *self.0 {
            *self.0 = State::Troubled(Box::new(Trouble::new(basics)));
        }
        match &mut *self.0 {
            State::Troubled(trouble) => trouble,
            State::Calm(_) => unreachable!(),
        }
    }

    pub(super) fn basics(&mut self) -> &mut Basics<'s> {
        match &mut *self.0 {
            State::Calm(basics) => basics,
            State::Troubled(trouble) => &mut trouble.basics,
        }
    }

    #[inline(always)]
    pub(super) fn run(&self) -> Option<&Run> {
        self.troubled()?.run.as_ref()
    }

    pub(super) fn elapsed(&mut self) -> Duration {
        let Basics { settings, started, .. } = *self.basics();
        let now = settings.clock.now();
        self.run().map_or_else(|| started.until(now).unwrap_or_default(), |run| run.elapsed(now))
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
        let give_ups = mark.read(&mut self.basics().inside);
        if !give_ups.is_empty() {
            nesting::merge(&mut self.trouble().inner_give_ups, give_ups);
        }
    }

    #[inline(always)]
    pub(super) fn succeeded(&mut self) {
        if self.troubled().is_some() {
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

    #[cold]
    #[inline(never)]
    fn release(&mut self) {
        let basics = *self.basics();
        drop(mem::replace(&mut *self.0, State::Calm(basics)));
    }
}

impl<S: Store> Drop for Frame<'_, S> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.troubled().is_some() {
            self.release();
        }
    }
}
