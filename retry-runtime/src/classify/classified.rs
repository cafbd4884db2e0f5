//! A verdict given at the place where an error arises.

use std::{error::Error, fmt};

use crate::model::{Classify, Verdict};

/// Gives a `Result`'s error a verdict, where only the caller knows what the failure means.
pub trait ClassifyExt<T> {
    /// Wraps the error with `verdict`, which stays with it inside `anyhow` and boxed errors.
    ///
    /// ```
    /// use retry_runtime::{Class, Classify, ClassifyExt, Verdict};
    ///
    /// fn score(reply: &str) -> Result<u8, Box<dyn std::error::Error>> {
    ///     Ok(reply.parse::<u8>().classify_as(Verdict::repairable("reply with a number"))?)
    /// }
    ///
    /// assert_eq!(score("high").unwrap_err().classify().class(), Class::Repairable);
    /// ```
    fn classify_as(self, verdict: Verdict) -> Result<T, Classified>;
}

impl<T, E: Into<Box<dyn Error + Send + Sync>>> ClassifyExt<T> for Result<T, E> {
    fn classify_as(self, verdict: Verdict) -> Result<T, Classified> {
        self.map_err(|error| Classified { error: error.into(), verdict })
    }
}

/// An error with the verdict that [`classify_as`](ClassifyExt::classify_as) gave it. Its message
/// and its `source()` are those of the error inside.
#[derive(Debug)]
pub struct Classified {
    error: Box<dyn Error + Send + Sync>,
    verdict: Verdict,
}

impl Classified {
    pub(crate) const fn new(error: Box<dyn Error + Send + Sync>, verdict: Verdict) -> Self {
        Self { error, verdict }
    }

    /// The error inside.
    #[must_use]
    pub fn get_ref(&self) -> &(dyn Error + Send + Sync + 'static) {
        &*self.error
    }

    /// The error inside, without its verdict.
    #[must_use]
    pub fn into_inner(self) -> Box<dyn Error + Send + Sync> {
        self.error
    }
}

impl fmt::Display for Classified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl Error for Classified {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.error.source()
    }
}

#[diagnostic::do_not_recommend]
impl Classify for Classified {
    crate::model::has_source!();

    fn classify(&self) -> Verdict {
        self.verdict.clone()
    }
}
