//! How a call learns what the calls inside its attempt did.
//!
//! Each thread keeps a counter, and each note takes its next value. A call reads the counter before
//! and after it polls its attempt: the notes in between were made inside that attempt, at any depth.
//! Nothing is pushed or popped, so a panic or a forgotten future cannot leave anything out of step.
//!
//! The counter's top 16 bits count effects that have begun and not ended. So the same two reads show
//! an effect that outlives the attempt that began it, and that will make no note in time.

use std::{
    cell::{Cell, RefCell},
    time::Instant,
};

use crate::{Class, Effect, Verdict};

/// How many kinds of give-up a thread remembers. They need last only until the end of one poll.
const GIVE_UPS_KEPT: usize = 64;
const NOTE_BITS: u32 = 48;
const ONE_RUNNING: u64 = 1 << NOTE_BITS;

thread_local! {
    static COUNTER: Cell<u64> = const { Cell::new(0) };
    static LAST_EVENTS: [Cell<u64>; 4] = const { [const { Cell::new(0) }; 4] };
    static GIVE_UPS: RefCell<Vec<(u64, Kind)>> = const { RefCell::new(Vec::new()) };
}

/// Something that makes the attempts around it unsafe to repeat.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    KeyedEffect,
    UnkeyedEffect,
    FreshKey,
    Commit,
}

impl Event {
    /// Notes that a function with this `effect` has applied, or may have.
    #[inline]
    pub fn note_effect(effect: Effect, has_key: bool) {
        match effect {
            Effect::Pure | Effect::Idempotent => {}
            Effect::Effectful if has_key => note(Self::KeyedEffect),
            Effect::Effectful | Effect::AtMostOnce => note(Self::UnkeyedEffect),
        }
    }
}

/// The events inside one attempt. Packed, to fit in the padding of each call's frame.
#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed)]
pub(crate) struct Inside {
    events: u8,
    /// Effects begun, less effects ended.
    running: i16,
}

impl Inside {
    const fn has(self, event: Event) -> bool {
        self.events & 1 << event as u8 != 0
    }

    pub const fn add(&mut self, event: Event) {
        self.events |= 1 << event as u8;
    }

    pub const fn committed(self) -> bool {
        self.has(Event::Commit)
    }

    /// Whether the attempt left something behind, whatever its own failure says.
    pub const fn left_something(self) -> bool {
        self.has(Event::KeyedEffect) || self.has_unprotected_effect() || self.committed()
    }

    /// Whether a running effect has a key is not known.
    const fn has_unprotected_effect(self) -> bool {
        self.has(Event::UnkeyedEffect) || self.running > 0
    }

    pub fn would_repeat_effect(self, outer: Effect) -> bool {
        // A key protects nothing if the next attempt would make another.
        let key_protects = outer != Effect::Pure && !self.has(Event::FreshKey);
        self.has_unprotected_effect() || self.has(Event::KeyedEffect) && !key_protects
    }
}

/// What a call gave up on.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    /// A failure that it had retried, by class and tag.
    Failure(Class, Option<Box<str>>),
    /// The wait for a server's hint, which lasts until then.
    Hint(Instant),
    /// A failure that belongs to the upstream at this address.
    Upstream(usize, Box<Kind>),
}

impl Kind {
    pub fn of(verdict: &Verdict) -> Self {
        Self::Failure(verdict.class(), verdict.tag().map(Box::from))
    }

    pub fn describes(&self, verdict: &Verdict) -> bool {
        matches!(self, Self::Failure(class, tag) if *class == verdict.class() && tag.as_deref() == verdict.tag())
    }

    /// Whether this says that `verdict` comes from another service than that of `upstream`.
    pub fn blames_other_than(&self, upstream: usize, verdict: &Verdict) -> bool {
        matches!(self, Self::Upstream(other, kind) if *other != upstream && kind.describes(verdict))
    }

    pub const fn not_before(&self) -> Option<Instant> {
        match *self {
            Self::Failure(..) | Self::Upstream(..) => None,
            Self::Hint(until) => Some(until),
        }
    }

    /// Whether an attempt that knows this learns nothing from `other`.
    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Hint(own), Self::Hint(other)) => own >= other,
            _ => self == other,
        }
    }
}

/// A point in this thread's notes.
#[derive(Clone, Copy)]
pub(crate) struct Mark(u64);

impl Mark {
    #[inline]
    pub fn now() -> Self {
        Self(COUNTER.get())
    }

    #[inline]
    pub fn has_notes(self) -> bool {
        COUNTER.get() != self.0
    }

    /// Adds the events since this mark to `inside`, and returns the give-ups.
    pub fn read(self, inside: &mut Inside) -> Vec<Kind> {
        let begun = (COUNTER.get().wrapping_sub(self.0) >> NOTE_BITS) as i16;
        inside.running = inside.running.wrapping_add(begun);
        let is_new = |note: u64| note % ONE_RUNNING > self.0 % ONE_RUNNING;
        LAST_EVENTS.with(|events| {
            for (index, event) in events.iter().enumerate() {
                inside.events |= u8::from(is_new(event.get())) << index;
            }
        });
        let recent = |all: &RefCell<Vec<(u64, Kind)>>| {
            all.borrow()
                .iter()
                .rev()
                .take_while(|(at, _)| is_new(*at))
                .map(|(_, kind)| kind.clone())
                .collect()
        };
        GIVE_UPS.try_with(recent).unwrap_or_default()
    }
}

/// Adds `recent` to the give-ups of one attempt, which may run for ever and so keeps only the latest.
pub(crate) fn merge(known: &mut Vec<Kind>, mut recent: Vec<Kind>) {
    known.retain(|old| !recent.iter().any(|new| new.covers(old)));
    recent.append(known);
    recent.truncate(GIVE_UPS_KEPT);
    *known = recent;
}

#[inline]
fn tick() -> u64 {
    COUNTER.set(COUNTER.get().wrapping_add(1));
    COUNTER.get()
}

/// Held by the call of an effect, from its start to its end.
pub(crate) struct Running(());

impl Running {
    #[inline(always)]
    pub fn begin() -> Self {
        COUNTER.set(COUNTER.get().wrapping_add(ONE_RUNNING));
        Self(())
    }
}

impl Drop for Running {
    #[inline(always)]
    fn drop(&mut self) {
        COUNTER.set(COUNTER.get().wrapping_sub(ONE_RUNNING));
    }
}

/// Runs `work` as if no attempt were around it.
pub(crate) fn apart(work: impl FnOnce()) {
    let (counter, events) = (COUNTER.get(), LAST_EVENTS.with(Clone::clone));
    let give_ups = GIVE_UPS.try_with(RefCell::take).unwrap_or_default();
    work();
    COUNTER.set(counter);
    LAST_EVENTS.with(|now| now.iter().zip(&events).for_each(|(now, before)| now.swap(before)));
    let _ = GIVE_UPS.try_with(|all| all.replace(give_ups));
}

#[inline]
pub(crate) fn note(event: Event) {
    LAST_EVENTS.with(|events| events[event as usize].set(tick()));
}

pub(crate) fn note_give_up(kind: Kind) {
    // This fails only while the thread ends, when no attempt is around the call.
    let _ = GIVE_UPS.try_with(|all| {
        let mut all = all.borrow_mut();
        all.retain(|(_, old)| !kind.covers(old));
        if all.len() == GIVE_UPS_KEPT {
            all.remove(0);
        }
        all.push((tick(), kind));
    });
}
