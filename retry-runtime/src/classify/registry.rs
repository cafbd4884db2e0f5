//! The types that are recognised in a chain of causes.

use std::{error::Error, io, sync::Arc};

use crate::{Classified, Classify, Interrupted, Invalid, Verdict};

/// Gives a verdict if the link is of the one type that it knows.
type Recogniser = fn(&(dyn Error + 'static)) -> Option<Verdict>;

const BUILT_IN: &[Recogniser] = &[
    |link| super::io::by_kind(downcast::<io::Error>(link)?),
    by_type::<Classified>,
    by_type::<Interrupted>,
    by_type::<Invalid>,
    by_type::<tokio::task::JoinError>,
    by_type::<tokio::time::error::Elapsed>,
    #[cfg(feature = "http")]
    by_type::<crate::http::HttpError>,
    #[cfg(feature = "reqwest")]
    by_type::<reqwest::Error>,
    #[cfg(feature = "sqlx")]
    by_type::<sqlx::Error>,
    #[cfg(feature = "tonic")]
    by_type::<tonic::Status>,
    #[cfg(feature = "tonic")]
    by_type::<tonic::ConnectError>,
    #[cfg(feature = "tonic")]
    by_type::<tonic::TimeoutExpired>,
];

/// A type named in `register_classifier!`.
pub struct Registered(pub Recogniser);
inventory::collect!(Registered);

/// A type that derives `Classify`.
pub struct Derived(pub Recogniser);
inventory::collect!(Derived);

/// What the user registered comes first, so that it can overrule a library's verdict.
pub(super) fn recognise(link: &(dyn Error + 'static)) -> Option<Verdict> {
    (inventory::iter::<Registered>().map(|entry| entry.0))
        .chain(BUILT_IN.iter().copied())
        .chain(inventory::iter::<Derived>().map(|entry| entry.0))
        .find_map(|recogniser| recogniser(link))
}

pub(super) fn by_type<T: Classify + Error + 'static>(
    link: &(dyn Error + 'static),
) -> Option<Verdict> {
    downcast::<T>(link).map(T::classify)
}

/// The link as a `T`. A boxed or shared source is a link of the pointer's type, and hides its `T`.
pub fn downcast<'a, T: Error + 'static>(link: &'a (dyn Error + 'static)) -> Option<&'a T> {
    (link.downcast_ref::<T>())
        .or_else(|| link.downcast_ref::<Box<T>>().map(Box::as_ref))
        .or_else(|| link.downcast_ref::<Arc<T>>().map(Arc::as_ref))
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
            $crate::__derive::Registered(|link| {
                $crate::__derive::downcast::<$type>(link)
                    .map(|error| $crate::__derive::apply::<$type>(error, $function))
            })
        }
    };
}
