//! The verdict of an error whose type is erased, from its chain of causes.

use std::{cell::Cell, error::Error};

use super::{link::Link, registry};
use crate::model::{Class, Classify, Verdict};

const MAX_LINKS: u32 = 256;

thread_local! {
    /// Shared by nested walks, since a link's classifier may call `by_source` on the rest of the
    /// chain. A limit for each would let a cycle overflow the stack and a deep chain take 2^n steps.
    static LINKS_LEFT: Cell<Option<u32>> = const { Cell::new(None) };
}

/// Classifies an error by the types in its chain of causes.
///
/// A cancellation anywhere wins. Otherwise the outermost recognised error decides, and if there is
/// none the verdict is `Unknown`. Recognised are the types for which this crate implements
/// [`Classify`], non-generic types that derive it, those named in
/// [`register_classifier!`](crate::register_classifier), and errors wrapped by
/// [`classify_as`](crate::ClassifyExt::classify_as). At most 256 links are read, and no message is.
///
/// ```
/// use retry_runtime::{Class, by_source};
///
/// #[derive(Debug, thiserror::Error)]
/// #[error("could not sync")]
/// struct SyncError(#[source] std::io::Error);
///
/// let error = SyncError(std::io::ErrorKind::ConnectionReset.into());
/// assert_eq!(by_source(&error).class(), Class::Transient);
/// ```
pub fn by_source(error: &(dyn Error + 'static)) -> Verdict {
    recognise_chain(error).unwrap_or(Verdict::unknown())
}

pub(super) fn recognise_chain(error: &(dyn Error + 'static)) -> Option<Verdict> {
    walk(Link::new(error))
}

fn walk(first: Link) -> Option<Verdict> {
    let walk = Walk::start();
    let mut outermost = None;
    for link in std::iter::successors(Some(first), |link| link.cause()).take_while(|_| walk.step())
    {
        match registry::recognise(link) {
            Some(verdict) if verdict.class() == Class::Cancelled => return Some(verdict),
            verdict => outermost = outermost.or(verdict),
        }
    }
    outermost
}

struct Walk {
    is_outermost: bool,
}

impl Walk {
    fn start() -> Self {
        let left = LINKS_LEFT.get();
        LINKS_LEFT.set(left.or(Some(MAX_LINKS)));
        Self { is_outermost: left.is_none() }
    }

    fn step(&self) -> bool {
        let left = LINKS_LEFT.get().unwrap_or(0);
        LINKS_LEFT.set(Some(left.saturating_sub(1)));
        left > 0
    }
}

impl Drop for Walk {
    fn drop(&mut self) {
        if self.is_outermost {
            LINKS_LEFT.set(None);
        }
    }
}

#[diagnostic::do_not_recommend]
impl Classify for dyn Error {
    crate::model::has_source!();

    fn classify(&self) -> Verdict {
        by_source(self)
    }
}

#[diagnostic::do_not_recommend]
impl Classify for dyn Error + Send {
    crate::model::has_source!();

    fn classify(&self) -> Verdict {
        by_source(self)
    }
}

#[diagnostic::do_not_recommend]
impl Classify for dyn Error + Send + Sync {
    crate::model::has_source!();

    fn classify(&self) -> Verdict {
        by_source(self)
    }
}

#[cfg(feature = "anyhow")]
#[diagnostic::do_not_recommend]
impl Classify for anyhow::Error {
    fn classify(&self) -> Verdict {
        walk(Link::of_anyhow(self)).unwrap_or(Verdict::unknown())
    }
}
