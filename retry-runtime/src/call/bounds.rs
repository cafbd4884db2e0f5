//! The rules that only the type checker can see. Each helper has one bound, and the macro puts each
//! call on the user's token, so that a failed bound blames that token and gives the fix.

use std::{fmt::Display, marker::PhantomData};

use super::{holder::HoldsNothing, probe::Probe};
use crate::{
    key::{AsKey, KeyRef},
    model::{Classify, Interrupted, Verdict},
};

#[diagnostic::on_unimplemented(
    message = "`#[retry]` needs a function that returns a `Result`, and this one returns `{R}`",
    label = "no way to tell a failure from a success",
    note = "return `Result<{R}, YourError>`"
)]
pub trait Fallible<R> {
    type Value;
    type Error;
}

#[diagnostic::do_not_recommend]
impl<T, E> Fallible<Result<T, E>> for Returns<Result<T, E>> {
    type Value = T;
    type Error = E;
}

#[diagnostic::on_unimplemented(
    message = "every attempt needs its own copy of this argument, but `{Self}` is not `Clone`",
    label = "the first attempt would use this up",
    note = "derive `Clone`, take it by shared reference, or name it in `lend(..)` so that all attempts share it",
    note = "if it can be used only once, turn retries off with `transient = 0`"
)]
pub trait Repeatable<const WHOLE: bool>: Sized {
    fn fresh(&self) -> Self;
}

// rustc looks through this one, and so suggests `#[derive(Clone)]` or a `Clone` bound.
impl<T: Clone> Repeatable<false> for T {
    #[inline(always)]
    fn fresh(&self) -> Self {
        self.clone()
    }
}

// For a type such as `Vec<Upload>`, where looking through would lose the message.
#[diagnostic::do_not_recommend]
impl<T: Clone> Repeatable<true> for T {
    #[inline(always)]
    fn fresh(&self) -> Self {
        self.clone()
    }
}

#[diagnostic::on_unimplemented(
    message = "this option can stop the call when there is no `{Self}` to return",
    label = "needs `{Self}: From<Interrupted>`",
    note = "add a variant such as `#[error(transparent)] Interrupted(#[from] retry_runtime::Interrupted)`"
)]
pub trait Interruptible: Sized {
    fn interrupt(interrupted: Interrupted) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<Interrupted>> Interruptible for E {
    fn interrupt(interrupted: Interrupted) -> Self {
        interrupted.into()
    }
}

/// A function's return type, however that is spelt.
pub struct Returns<R>(PhantomData<fn() -> R>);

#[inline(always)]
#[must_use]
pub const fn returns<R>() -> Returns<R> {
    Returns(PhantomData)
}

// This bound hides the method, and rustc says no more about a call whose method is missing. It uses
// the trait's message only for a bound on `Self`, and not always then, hence the method's name.
impl<R> Returns<R>
where
    Self: Fallible<R>,
{
    #[inline(always)]
    #[must_use]
    pub const fn must_be_a_result<T, E>(self) -> Probe<HoldsNothing<T>, E>
    where
        Self: Fallible<R, Value = T, Error = E>,
        E: Display, // each failure's message goes into the call's record
    {
        Probe::NEW
    }
}

impl<R> Returns<R> {
    /// [`never`], for a type that holds `impl Trait` and so cannot be written out.
    #[must_use]
    pub fn never(self) -> R {
        never()
    }
}

impl<R> Clone for Returns<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Returns<R> {}

#[inline(always)]
pub fn fresh_whole<T: Repeatable<true>>(argument: &T) -> T {
    argument.fresh()
}

#[inline(always)]
pub fn fresh<T: Repeatable<false>>(argument: &T) -> T {
    argument.fresh()
}

#[inline(always)]
pub fn key<K: AsKey + ?Sized>(key: &K) -> KeyRef<'_> {
    key.as_key()
}

pub fn classify<E: Classify>(error: &E) -> Verdict {
    error.classify()
}

/// [`Classify`], for a type whose path says that it is from elsewhere.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say which of its failures are worth a retry",
    label = "this error type needs `Classify`",
    note = "if retry-runtime has verdicts for its crate, turn on the feature for the version that you use: `anyhow`, `reqwest` (0.13), `reqwest012`, `sqlx` (0.9), `sqlx08`, `tokio-postgres` (0.7), `tonic` (0.14) or `rig` (0.44)",
    note = "otherwise pass `classify = a_function` to `#[retry]`, or return an error type of your own"
)]
pub trait Foreign {
    fn verdict(&self) -> Verdict;
}

#[diagnostic::do_not_recommend]
impl<E: Classify> Foreign for E {
    fn verdict(&self) -> Verdict {
        self.classify()
    }
}

pub fn classify_foreign<E: Foreign>(error: &E) -> Verdict {
    error.verdict()
}

pub fn interrupt<E: Interruptible>(interrupted: Interrupted) -> E {
    E::interrupt(interrupted)
}

/// Never called. Returning it from dead code tells an `async` block its type.
#[must_use]
pub fn never<R>() -> R {
    unreachable!()
}
