//! What an inner call that failed tells the attempts around it.

use std::{
    borrow::Cow,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use crate::{
    model::{Class, Verdict},
    record::Record,
    time::Instant,
};

/// A failure that an inner call returned, by which the same attempt knows it when it is passed up.
#[derive(Clone, Debug)]
pub(crate) struct GiveUp {
    pub class: Class,
    pub tag: Option<Cow<'static, str>>,
    pub message: Option<String>,
    /// It was retried in vain, or refused to protect the service.
    pub is_final: bool,
    pub is_reviewed: bool,
    /// It would be in review, but that `failover` had another call to make.
    pub is_waived: bool,
    /// The address of the inner call's upstream.
    pub upstream: Option<usize>,
    /// It is an effect's, and proves that the effect was not applied.
    pub proves_refusal: bool,
    /// In real time.
    pub at: Instant,
}

impl GiveUp {
    pub fn is_like(&self, verdict: &Verdict) -> bool {
        self.class == verdict.class() && self.tag.as_deref() == verdict.tag()
    }
}

/// That a function gave up or was cut off, as later attempts remember it.
#[derive(Clone, Debug)]
pub(crate) struct Remembered {
    pub class: Class,
    /// The retries of that class that it has used, or all there could be if it gave up.
    pub retries: u32,
    pub filed: Option<Filed>,
    pub at: Instant,
}

/// What went to review, as far as it takes to know a repeat.
#[derive(Clone, Debug)]
pub(crate) struct Filed {
    class: Class,
    tag: Option<Cow<'static, str>>,
    /// For a call in doubt, a hash of the effects inside it.
    doubt: Option<u64>,
}

impl Filed {
    pub fn new(record: &Record, class: Class) -> Self {
        let effects = (&record.inner_effects, record.inner_effect_count);
        let hash = || BuildHasherDefault::<DefaultHasher>::new().hash_one(effects);
        // One outage shows as many tags.
        let tag = record.tag.clone().filter(|_| class != Class::Transient);
        Self { class, tag, doubt: record.in_doubt.then(hash) }
    }

    /// Whether a reviewer would learn nothing from `later`.
    pub fn covers(&self, later: &Self) -> bool {
        match later.doubt {
            Some(_) => self.doubt == later.doubt,
            None => self.class == later.class && self.tag == later.tag,
        }
    }
}
