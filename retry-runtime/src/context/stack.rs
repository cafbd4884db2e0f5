//! The attempts that this thread is in the middle of polling, outermost first.
//!
//! Entering one only counts it. Its log is made by the first call that reports to it, and taken home
//! when the poll ends. A log is made for one tokio task, so a task that an attempt merely drives, as
//! in a `LocalSet`, reports to logs that nobody takes.

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
};

use tokio::task::{Id, try_id};

use super::log::Log;
use crate::model::Effect;

type Level = Vec<(Option<Id>, Arc<Log>)>;

/// The depth, the effect and the task of the innermost blocking attempt.
type Blocked = (u32, Option<Effect>, Option<Id>);

const HAS_LOGS: u32 = 1 << 31;

thread_local! {
    /// The number of attempts, with `HAS_LOGS` set unless `LEVELS` is empty. A success reads only this.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    static BLOCKED: Cell<Blocked> = const { Cell::new((0, None, None)) };
    static LEVELS: RefCell<Vec<Level>> = const { RefCell::new(Vec::new()) };
}

#[inline(always)]
pub(crate) fn is_inside() -> bool {
    DEPTH.get() > 0
}

#[inline(always)]
pub(crate) fn has_logs() -> bool {
    DEPTH.get() & HAS_LOGS != 0
}

fn depth() -> u32 {
    DEPTH.get() & !HAS_LOGS
}

/// Gives the default only while the thread ends.
fn with_levels<T: Default>(work: impl FnOnce(&mut Vec<Level>) -> T) -> T {
    let output = LEVELS.try_with(|levels| {
        let mut levels = levels.borrow_mut();
        let output = work(&mut levels);
        DEPTH.set(if levels.is_empty() { depth() } else { depth() | HAS_LOGS });
        output
    });
    output.unwrap_or_default()
}

fn find(level: &Level, task: Option<Id>) -> Option<Arc<Log>> {
    level.iter().find(|(owner, _)| *owner == task).map(|(_, log)| Arc::clone(log))
}

/// The logs of the attempts around this code, as far as they have any.
pub(crate) fn known_logs() -> Vec<Arc<Log>> {
    if !has_logs() {
        return Vec::new();
    }
    with_levels(|levels| levels.iter().filter_map(|level| find(level, try_id())).collect())
}

/// The logs of all the attempts around this code.
pub(crate) fn logs() -> Vec<Arc<Log>> {
    let task = try_id();
    let (blocked, _, owner) = BLOCKED.get();
    let foreign = if owner == task { 0 } else { blocked as usize };
    let log = |level: &mut Level| {
        find(level, task).unwrap_or_else(|| {
            let log = Arc::<Log>::default();
            level.push((task, Arc::clone(&log)));
            log
        })
    };
    with_levels(|levels| {
        levels.resize_with(depth() as usize, Level::new);
        levels.iter_mut().skip(foreign).map(log).collect()
    })
}

/// Runs `work` inside the attempts of `logs`, as well as those of this thread.
pub(super) fn inside<T>(logs: &[Arc<Log>], work: impl FnOnce() -> T) -> T {
    let known = known_logs();
    let is_new = |log: &&Arc<Log>| !known.iter().any(|known| Arc::ptr_eq(known, log));
    let _entered: Vec<_> =
        logs.iter().filter(is_new).map(|log| (push(log), Entered(|_| {}))).collect();
    work()
}

/// Runs the body of a blocking attempt. It may drive a whole runtime, whose tasks then get no logs.
#[inline(always)]
pub(crate) fn blocking<T>(effect: Option<Effect>, body: impl FnOnce() -> T) -> T {
    struct Restore(Blocked);
    impl Drop for Restore {
        #[inline(always)]
        fn drop(&mut self) {
            BLOCKED.set(self.0);
        }
    }
    let _restore = Restore(BLOCKED.replace((depth(), effect, try_id())));
    body()
}

/// The effect of the innermost attempt, if that is a blocking one. It has no polls after which to say.
#[cfg(feature = "middleware")]
pub(crate) fn blocking_effect() -> Option<Effect> {
    let (blocked, effect, owner) = BLOCKED.get();
    effect.filter(|_| blocked == depth() && owner == try_id())
}

/// Runs one poll of an attempt, or the whole of a blocking one.
#[inline(always)]
pub(crate) fn in_attempt<T>(owner: &mut impl LogOwner, work: impl FnOnce() -> T) -> T {
    match owner.log() {
        Some(log) => begin_poll(log),
        None => DEPTH.set(DEPTH.get() + 1),
    }
    let _entered = Entered(|log| owner.adopt(log));
    work()
}

/// A call, as far as its attempts need one.
pub(crate) trait LogOwner {
    fn log(&self) -> Option<&Arc<Log>>;
    /// Ends a poll in which there were logs, among them `own` if this call has one.
    fn adopt(&mut self, own: Option<Arc<Log>>);
}

#[cold]
#[inline(never)]
fn begin_poll(log: &Arc<Log>) {
    log.lock().begin_poll();
    push(log);
}

fn push(log: &Arc<Log>) {
    with_levels(|levels| {
        levels.resize_with(depth() as usize, Level::new);
        levels.push(vec![(try_id(), Arc::clone(log))]);
    });
    DEPTH.set(DEPTH.get() + 1);
}

/// Leaves the innermost attempt when it is dropped, even by a panic, and passes on its log.
struct Entered<F: FnMut(Option<Arc<Log>>)>(F);

impl<F: FnMut(Option<Arc<Log>>)> Drop for Entered<F> {
    #[inline(always)]
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
        if has_logs() {
            self.0(pop());
        }
    }
}

#[cold]
#[inline(never)]
fn pop() -> Option<Arc<Log>> {
    // Dropped out here, since a log that nobody takes has effects to strike out.
    let level = with_levels(|levels| (levels.len() > depth() as usize).then(|| levels.pop())?)?;
    find(&level, try_id())
}

/// Runs `work` as if no attempt were around it.
pub(crate) fn apart(work: impl FnOnce()) {
    struct Restore(u32, Vec<Level>);
    impl Drop for Restore {
        fn drop(&mut self) {
            DEPTH.set(self.0);
            with_levels(|levels| std::mem::swap(levels, &mut self.1));
        }
    }
    let _restore = Restore(DEPTH.take(), with_levels(std::mem::take));
    blocking(None, work);
}
