//! An error's message, with its chain of causes.

use std::{
    error::Error,
    fmt::{self, Display, Write},
    iter,
    ops::Deref,
};

use crate::redact::boundary;

/// A chain may be a circle.
const MOST_CAUSES: usize = 16;
/// How much of the text so far is searched for a cause that it has quoted already.
const REMEMBERED: usize = 4096;

pub(crate) type Source<'a> = Option<&'a (dyn Error + 'static)>;

#[derive(Clone, Copy)]
pub(crate) struct Chain<'a> {
    pub error: &'a dyn Display,
    pub source: Source<'a>,
}

impl Display for Chain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.source.is_none() {
            // This is how anyhow and its like print their chains.
            return write!(f, "{:#}", self.error);
        }
        let mut said = start_of(self.error);
        for cause in iter::successors(self.source, |&cause| cause.source()).take(MOST_CAUSES) {
            let cause = start_of(&cause);
            if said.len() < REMEMBERED && !said.contains(&cause) {
                write!(said, ": {cause}")?;
            }
        }
        f.write_str(&said)
    }
}

/// One character more than is ever read, so that a text which is cut is known to be.
fn start_of(text: &dyn Display) -> String {
    struct Start(String);
    impl Write for Start {
        fn write_str(&mut self, part: &str) -> fmt::Result {
            let room = (REMEMBERED + 1).saturating_sub(self.0.len());
            self.0.push_str(&part[..boundary::ceil(part, room)]);
            if part.len() > room { Err(fmt::Error) } else { Ok(()) }
        }
    }
    let mut start = Start(String::new());
    _ = write!(start, "{text}");
    start.0
}

/// Finds the source of an error whose type may or may not have one. Method resolution picks the
/// first of the traits below that applies.
#[doc(hidden)]
#[macro_export]
macro_rules! __first_cause {
    ($error:expr) => {{
        #[allow(unused_imports)]
        use $crate::__private::causes::{OfAnything as _, OfError as _, OfPointer as _};
        (&&&$crate::__private::causes::Causes($error)).found()
    }};
}

pub struct Causes<'a, E>(pub &'a E);

pub trait OfError<'a> {
    fn found(&self) -> Option<&'a (dyn Error + 'static)>;
}

impl<'a, E: Error> OfError<'a> for &&Causes<'a, E> {
    fn found(&self) -> Source<'a> {
        self.0.source()
    }
}

pub trait OfPointer<'a> {
    fn found(&self) -> Option<&'a (dyn Error + 'static)>;
}

impl<'a, E: Deref<Target: Error>> OfPointer<'a> for &Causes<'a, E> {
    fn found(&self) -> Source<'a> {
        self.0.deref().source()
    }
}

pub trait OfAnything<'a> {
    fn found(&self) -> Option<&'a (dyn Error + 'static)> {
        None
    }
}

impl<'a, E> OfAnything<'a> for Causes<'a, E> {}
