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

type Level = Vec<(Option<Id>, Arc<Log>)>;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    /// The depth of the innermost attempt whose body makes keys.
    static KEY_MAKER: Cell<u32> = const { Cell::new(0) };
    static LEVELS: RefCell<Vec<Level>> = const { RefCell::new(Vec::new()) };
    /// The length of `LEVELS`. It is quicker to read, having no destructor.
    static LEVEL_COUNT: Cell<u32> = const { Cell::new(0) };
}

#[inline]
pub(crate) fn is_inside() -> bool {
    DEPTH.get() > 0
}

#[inline]
pub(crate) fn has_logs() -> bool {
    LEVEL_COUNT.get() > 0
}

/// Gives the default only while the thread ends.
fn with_levels<T: Default>(work: impl FnOnce(&mut Vec<Level>) -> T) -> T {
    let output = LEVELS.try_with(|levels| {
        let mut levels = levels.borrow_mut();
        let output = work(&mut levels);
        LEVEL_COUNT.set(levels.len() as u32);
        output
    });
    output.unwrap_or_default()
}

fn find(level: &Level, task: Option<Id>) -> Option<Arc<Log>> {
    level.iter().find(|(owner, _)| *owner == task).map(|(_, log)| Arc::clone(log))
}

/// The logs of the attempts around this code, as far as they have any.
pub(crate) fn known_logs() -> Vec<Arc<Log>> {
    let task = try_id();
    with_levels(|levels| levels.iter().filter_map(|level| find(level, task)).collect())
}

/// The attempts around some code.
#[derive(Default)]
pub(super) struct Around {
    pub logs: Vec<Arc<Log>>,
    /// How many of them would make another key if they were repeated.
    pub key_makers: usize,
}

impl Around {
    pub fn current() -> Self {
        let task = try_id();
        let log = |level: &mut Level| {
            find(level, task).unwrap_or_else(|| level.push_mut((task, Arc::default())).1.clone())
        };
        let logs = with_levels(|levels| {
            levels.resize_with(DEPTH.get() as usize, Level::new);
            levels.iter_mut().map(log).collect()
        });
        Self { logs, key_makers: KEY_MAKER.get() as usize }
    }

    /// Runs `work` inside these attempts, as well as those of this thread.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut logs: Vec<_> = self.logs.iter().cloned().map(Some).collect();
        // The innermost must be left first, and a `Vec` drops its first element first.
        let mut entered: Vec<_> = (logs.iter_mut().enumerate())
            .map(|(index, log)| Entered::new(log, index < self.key_makers))
            .collect();
        entered.reverse();
        work()
    }
}

/// One poll of an attempt, or the whole of a blocking one. Dropping it leaves the attempt.
pub(crate) struct Entered<'a> {
    log: &'a mut Option<Arc<Log>>,
    outer_depth: u32,
    outer_key_maker: Option<u32>,
}

impl<'a> Entered<'a> {
    #[inline(always)]
    pub fn new(log: &'a mut Option<Arc<Log>>, makes_keys: bool) -> Self {
        let outer_depth = DEPTH.get();
        DEPTH.set(outer_depth + 1);
        if let Some(log) = log {
            push(log, outer_depth);
        }
        let outer_key_maker = makes_keys.then(|| KEY_MAKER.replace(outer_depth + 1));
        Self { log, outer_depth, outer_key_maker }
    }
}

impl Drop for Entered<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        DEPTH.set(self.outer_depth);
        if let Some(outer) = self.outer_key_maker {
            KEY_MAKER.set(outer);
        }
        if LEVEL_COUNT.get() > self.outer_depth {
            pop(self.log);
        }
    }
}

#[cold]
#[inline(never)]
fn push(log: &Arc<Log>, outer_depth: u32) {
    with_levels(|levels| {
        levels.resize_with(outer_depth as usize, Level::new);
        levels.push(vec![(try_id(), Arc::clone(log))]);
    });
}

#[cold]
#[inline(never)]
fn pop(log: &mut Option<Arc<Log>>) {
    let level = with_levels(Vec::pop).unwrap_or_default();
    *log = log.take().or_else(|| find(&level, try_id()));
}

/// Runs `work` as if no attempt were around it.
pub(crate) fn apart(work: impl FnOnce()) {
    struct Restore(u32, u32, Vec<Level>);
    impl Drop for Restore {
        fn drop(&mut self) {
            DEPTH.set(self.0);
            KEY_MAKER.set(self.1);
            with_levels(|levels| std::mem::swap(levels, &mut self.2));
        }
    }
    let _restore = Restore(DEPTH.take(), KEY_MAKER.take(), with_levels(std::mem::take));
    work();
}
