//! The types that are recognised in a chain of causes.

use std::error::Error;

use super::link::Link;
use crate::{Classified, Classify, Interrupted, Invalid, Verdict};

/// Gives a verdict if the link is of the one type that it knows.
type Recogniser = fn(Link) -> Option<Verdict>;

const BUILT_IN: &[Recogniser] = &[
    super::io::by_kind,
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
pub(super) fn recognise(link: Link) -> Option<Verdict> {
    (inventory::iter::<Registered>().map(|entry| entry.0))
        .chain(BUILT_IN.iter().copied())
        .chain(inventory::iter::<Derived>().map(|entry| entry.0))
        .find_map(|recogniser| recogniser(link))
}

fn by_type<T: Classify + Error + Send + Sync + 'static>(link: Link) -> Option<Verdict> {
    link.find().map(T::classify)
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
                use $crate::__derive::NotShared as _;
                let probe = $crate::__derive::Probe::<$type>(::core::marker::PhantomData);
                probe.find(link).map(|error| $crate::__derive::apply(error, $function))
            })
        }
    };
}
