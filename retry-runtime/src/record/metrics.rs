//! Reports to the recorder of the `metrics` crate.

use std::{
    borrow::Cow,
    cell::RefCell,
    collections::BTreeSet,
    rc::Rc,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use metrics::{Key, Label, Level, Metadata, with_recorder};

/// A borrowed name is known to come from the source code.
type Name = Cow<'static, str>;
type Detail = Option<(&'static str, &'static str)>;

static METADATA: Metadata<'static> =
    Metadata::new(module_path!(), Level::INFO, Some(module_path!()));

pub(super) fn count(metric: &'static str, function: &Name, detail: Detail) {
    let key = key(metric, function, detail);
    with_recorder(|recorder| recorder.register_counter(&key, &METADATA)).increment(1);
}

pub(crate) fn waited(function: &Name, wait: Duration) {
    let key = key("retry_wait_seconds", function, None);
    with_recorder(|recorder| recorder.register_histogram(&key, &METADATA)).record(wait);
}

/// To make a key is a fifth of the cost of a failure, so those of written names are cached.
fn key(metric: &'static str, function: &Name, detail: Detail) -> Rc<Key> {
    type Id = [(usize, usize); 3];
    type Slot = Option<(Id, Rc<Key>)>;
    const SLOTS: usize = 251;
    thread_local!(static KEYS: RefCell<Vec<Slot>> = vec![None; SLOTS].into());

    let make = || {
        let detail = detail.map(|(name, value)| Label::new(name, value));
        let labels = [Label::new("function", label(function))].into_iter().chain(detail);
        Rc::new(Key::from_parts(metric, labels.collect::<Vec<_>>()))
    };
    let Cow::Borrowed(name) = function else { return make() };
    let id: Id = [*name, metric, detail.map_or("", |(_, value)| value)]
        .map(|text| (text.as_ptr().addr(), text.len()));
    let slot = id.iter().fold(0, |sum: usize, (address, _)| sum.wrapping_add(*address)) % SLOTS;
    let kept = KEYS.try_with(|keys| match &mut keys.borrow_mut()[slot] {
        Some((known, key)) if *known == id => Rc::clone(key),
        other => Rc::clone(&other.insert((id, make())).1),
    });
    kept.unwrap_or_else(|_| make())
}

/// Names in the source code are finite. Those made at run time are not, so only the first few become labels.
fn label(function: &Name) -> Name {
    const RUN_TIME_NAMES: usize = 200;
    static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

    if let Cow::Owned(name) = function {
        let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
        if !seen.contains(name) {
            if seen.len() == RUN_TIME_NAMES {
                return "other".into();
            }
            seen.insert(name.clone());
        }
    }
    function.clone()
}
