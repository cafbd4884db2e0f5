//! What the output of `#[derive(Classify)]` and `register_classifier!` calls. Not public interface.

use std::{any::Any, error::Error, fmt::Display, marker::PhantomData, time::Duration};

pub use inventory;

use super::link::Link;
pub use super::registry::{KnownType, Registered};
use crate::model::{Classify, Verdict};

/// A field whose verdict an unmarked variant takes.
#[diagnostic::on_unimplemented(
    message = "this variant takes its verdict from `{Self}`, which has none",
    label = "does not implement `Classify`",
    note = "give the variant a class, as in `#[classify(deterministic)]`, or a function, as in `#[classify(with = my_verdict)]`",
    note = "if retry-runtime has verdicts for the crate, turn on the feature for the version that you use, such as `reqwest012` or `sqlx08`"
)]
pub trait Wrapped {
    fn verdict(&self) -> Verdict;
}

#[diagnostic::do_not_recommend]
impl<T: Classify + ?Sized> Wrapped for T {
    fn verdict(&self) -> Verdict {
        self.classify()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Classify> Wrapped for Option<T> {
    fn verdict(&self) -> Verdict {
        self.as_ref().map_or(Verdict::unknown(), T::classify)
    }
}

/// A field that `retry_after` can name.
#[diagnostic::on_unimplemented(
    message = "`retry_after` needs a `Duration` or an `Option<Duration>`, and this field is a `{Self}`",
    label = "make this a `std::time::Duration`, so that its unit is known"
)]
pub trait Hint {
    fn add_to(&self, verdict: Verdict) -> Verdict;
}

#[diagnostic::do_not_recommend]
impl Hint for Duration {
    fn add_to(&self, verdict: Verdict) -> Verdict {
        verdict.with_retry_after(*self)
    }
}

#[diagnostic::do_not_recommend]
impl Hint for Option<Duration> {
    fn add_to(&self, verdict: Verdict) -> Verdict {
        self.iter().copied().fold(verdict, Verdict::with_retry_after)
    }
}

pub fn feedback(error: &(impl Display + ?Sized)) -> String {
    error.to_string()
}

pub fn or_tag(verdict: Verdict, tag: &'static str) -> Verdict {
    if verdict.tag().is_some() { verdict } else { verdict.with_tag(tag) }
}

/// Gives a closure its parameter's type.
pub fn apply<T>(error: &T, function: impl FnOnce(&T) -> Verdict) -> Verdict {
    function(error)
}

/// Chooses what a `with` function is given, by the type that it `Takes`. Method lookup tries the
/// three `pick`s in order: the field, the whole error, and the field again, to be coerced.
pub struct Argument<'a, Takes: ?Sized, Whole, Field> {
    whole: &'a Whole,
    field: &'a Field,
    takes: PhantomData<&'a Takes>,
}

impl<'a, Takes: ?Sized, Whole, Field> Argument<'a, Takes, Whole, Field> {
    pub fn of<R>(_: impl FnOnce(&'a Takes) -> R, whole: &'a Whole, field: &'a Field) -> Self {
        Self { whole, field, takes: PhantomData }
    }
}

impl<'a, Whole, Field> Argument<'a, Field, Whole, Field> {
    pub fn pick(self) -> &'a Field {
        self.field
    }
}

pub trait PickWhole<T> {
    fn pick(self) -> T;
}

impl<'a, Whole, Field> PickWhole<&'a Whole> for Argument<'a, Whole, Whole, Field> {
    fn pick(self) -> &'a Whole {
        self.whole
    }
}

pub trait PickCoerced<T> {
    fn pick(&self) -> T;
}

impl<'a, Takes: ?Sized, Whole, Field> PickCoerced<&'a Field> for Argument<'a, Takes, Whole, Field> {
    fn pick(&self) -> &'a Field {
        self.field
    }
}

/// Looks for a `T` in a link as far as its traits allow. Method lookup tries each `find` in order.
pub struct Probe<T>(pub PhantomData<T>);

impl<T: Error + Send + Sync + 'static> Probe<T> {
    pub fn find(self, link: Link<'_>) -> Option<&T> {
        link.find()
    }
}

/// An error that is not `Send + Sync` cannot be in an `anyhow::Error`.
pub trait AnyError<T> {
    fn find(self, link: Link<'_>) -> Option<&T>;
    fn cast(self, value: &dyn Any) -> Option<&(dyn Error + 'static)>;
}

impl<T: Error + 'static> AnyError<T> for Probe<T> {
    fn find(self, link: Link<'_>) -> Option<&T> {
        link.downcast()
    }

    fn cast(self, value: &dyn Any) -> Option<&(dyn Error + 'static)> {
        Some(value.downcast_ref::<T>()?)
    }
}

/// A type may derive `Classify` without being an `Error`, and is then in no chain.
pub trait NotAnError<T> {
    fn find<'a>(&self, _: Link<'a>) -> Option<&'a T> {
        None
    }

    fn cast<'a>(&self, _: &'a dyn Any) -> Option<&'a (dyn Error + 'static)> {
        None
    }
}

impl<T> NotAnError<T> for Probe<T> {}

#[doc(hidden)]
#[macro_export]
macro_rules! __known_type {
    ($type:ty, $classify:expr $(, $fallback:ident)?) => {{
        use $crate::__derive::{AnyError as _ $(, $fallback as _)?};
        $crate::__derive::KnownType {
            verdict: |link| $crate::__derive::Probe::<$type>(::core::marker::PhantomData).find(link).map($classify),
            as_error: |value| $crate::__derive::Probe::<$type>(::core::marker::PhantomData).cast(value),
        }
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __register_derived {
    ($type:ty) => {
        $crate::__derive::inventory::submit! {
            $crate::__known_type!($type, $crate::Classify::classify, NotAnError)
        }
    };
}
