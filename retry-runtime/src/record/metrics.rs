//! Reports to the recorder of the `metrics` crate. Each version of that has its own.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
    time::Duration,
};

/// A borrowed name is known to come from the source code.
type Name = Cow<'static, str>;
type Detail = Option<(&'static str, &'static str)>;

macro_rules! each_version {
    (|$version:ident| $work:expr) => {
        #[cfg(feature = "metrics")]
        {
            use current as $version;
            $work;
        }
        #[cfg(feature = "metrics024")]
        {
            use older as $version;
            $work;
        }
    };
}

pub(super) fn count(metric: &'static str, function: &Name, detail: Detail) {
    each_version!(|version| version::count(metric, function, detail));
}

pub(crate) fn waited(function: &Name, wait: Duration) {
    each_version!(|version| version::waited(function, wait));
}

pub(crate) fn set_gauge(metric: &'static str, upstream: &str, value: f64) {
    each_version!(|version| version::set_gauge(metric, upstream, value));
}

macro_rules! version {
    ($module:ident, $metrics:ident) => {
        mod $module {
            use std::{borrow::Cow, cell::RefCell, rc::Rc, time::Duration};

            use $metrics::{Key, Label, Level, Metadata, gauge, with_recorder};

            use super::{Detail, Name, label};

            static METADATA: Metadata<'static> =
                Metadata::new(module_path!(), Level::INFO, Some(module_path!()));

            pub fn count(metric: &'static str, function: &Name, detail: Detail) {
                let key = key(metric, function, detail);
                with_recorder(|recorder| recorder.register_counter(&key, &METADATA)).increment(1);
            }

            pub fn waited(function: &Name, wait: Duration) {
                let key = key("retry_wait_seconds", function, None);
                with_recorder(|recorder| recorder.register_histogram(&key, &METADATA)).record(wait);
            }

            pub fn set_gauge(metric: &'static str, upstream: &str, value: f64) {
                gauge!(metric, "upstream" => upstream.to_owned()).set(value);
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
        }
    };
}

#[cfg(feature = "metrics")]
version!(current, metrics);
#[cfg(feature = "metrics024")]
version!(older, metrics024);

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
