//! The types that are recognised in a chain of causes.

use std::{any::Any, error::Error};

use super::{classified::Classified, link::Link};
use crate::model::{Classify, Interrupted, Verdict};

/// One type of error. Each source of verdicts submits its own.
pub struct KnownType {
    /// Gives a verdict if the link is of this type.
    pub verdict: fn(Link) -> Option<Verdict>,
    /// Gives the value as an error if it is of this type.
    pub as_error: fn(&dyn Any) -> Option<&(dyn Error + 'static)>,
}
inventory::collect!(KnownType);

/// A type named in `register_classifier!`.
pub struct Registered(pub KnownType);
inventory::collect!(Registered);

impl KnownType {
    pub(super) const fn of<T: Classify + Error + Send + Sync + 'static>() -> Self {
        Self {
            verdict: |link| link.find().map(T::classify),
            as_error: |value| Some(value.downcast_ref::<T>()?),
        }
    }
}

inventory::submit!(KnownType::of::<Classified>());
inventory::submit!(KnownType::of::<Interrupted>());

/// What the user registered comes first, so that it can overrule a library's verdict.
fn known_types() -> impl Iterator<Item = &'static KnownType> {
    inventory::iter::<Registered>().map(|entry| &entry.0).chain(inventory::iter::<KnownType>())
}

pub(super) fn recognise(link: Link) -> Option<Verdict> {
    known_types().find_map(|known| (known.verdict)(link))
}

/// `value` as an error, if it is of a known type or holds one of any type.
pub(crate) fn as_error(value: &dyn Any) -> Option<&(dyn Error + 'static)> {
    #[cfg(feature = "anyhow")]
    if let Some(error) = value.downcast_ref::<anyhow::Error>() {
        return Some(error.as_ref());
    }
    (value.downcast_ref::<Box<dyn Error>>().map(Box::as_ref))
        .or_else(|| Some(&**value.downcast_ref::<Box<dyn Error + Send>>()?))
        .or_else(|| Some(&**value.downcast_ref::<Box<dyn Error + Send + Sync>>()?))
        .or_else(|| known_types().find_map(|known| (known.as_error)(value)))
}

/// Teaches [`by_source`](crate::by_source), and so `anyhow` and boxed errors, to recognise a type.
///
/// Use it for another crate's error, a hand-written `Classify`, or one instance of a generic type.
/// Write it once for each type, as an item anywhere in the program. The function is a
/// `fn(&Type) -> Verdict`, and in a chain it overrules any verdict that the type has of its own.
///
/// ```
/// use retry_runtime::{Class, Classify, Verdict, register_classifier};
/// use std::{error::Error, num::ParseIntError};
///
/// register_classifier!(ParseIntError, |_| Verdict::repairable("reply with a whole number"));
///
/// let error: Box<dyn Error> = "many".parse::<u8>().unwrap_err().into();
/// assert_eq!(error.classify().class(), Class::Repairable);
/// ```
#[macro_export]
macro_rules! register_classifier {
    ($type:ty, $function:expr $(,)?) => {
        $crate::__derive::inventory::submit! {
            $crate::__derive::Registered($crate::__known_type!(
                $type,
                |error| $crate::__derive::apply(error, $function)
            ))
        }
    };
}
