//! What a sink must hear to know of every effect, even if the process dies.

use std::{
    borrow::Cow,
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::account::Record;
use crate::model::{Effect, Outcome};

/// An effect that is about to make its first attempt.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Began {
    /// Tells this call from those of any process. It is below 2^63.
    pub id: u64,
    /// What to file if it is never struck out.
    pub record: Record,
    /// The function and the key of the outermost call that has a key: one around it, or else itself.
    pub job: Option<(Cow<'static, str>, String)>,
    /// Whether it has a key that a rerun of that job would send again.
    pub is_protected: bool,
    /// As in [`Applied::within`].
    pub within: Vec<(Cow<'static, str>, Option<String>)>,
}

/// The end of a call.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Ended {
    /// Tells this call from those of any process. It is below 2^63.
    pub id: u64,
    /// The function's `name`.
    pub function: Cow<'static, str>,
    /// The call's own key, unless it cannot be kept as it is.
    pub key: Option<String>,
    /// Whether its caller was given a success.
    pub succeeded: bool,
    /// Whether the function is `at_most_once`.
    pub is_at_most_once: bool,
    /// Its record, if it had a failure.
    pub record: Option<Record>,
    /// The ids of the effects that are now accounted for, by this record or by this success.
    pub struck: Vec<u64>,
    /// The ids of the calls inside it whose failure or doubt it passed up.
    pub causes: Vec<u64>,
    /// Whether its failure was passed up from a call that went to review for it.
    pub is_reviewed_inside: bool,
    /// If it is in doubt, or has a key and succeeded: the effects that applied or may have, its own
    /// among them.
    pub effects: Vec<Applied>,
}

/// All that a record alone can tell, such as one that is put back from a log.
impl From<Record> for Ended {
    fn from(record: Record) -> Self {
        let is_effect = record.effect.is_unrepeatable();
        let key = record.idempotency_key.clone();
        let is_borrowed =
            !is_effect && record.inner_effects.iter().any(|it| it.idempotency_key == key);
        let succeeded = record.outcome == Outcome::Recovered;
        // It does not say which of the effects inside it had the protection of their keys.
        let inner =
            record.inner_effects.iter().map(|id| (&id.function, &id.idempotency_key, false));
        let own = (&record.function, &key, record.effect == Effect::Effectful && key.is_some());
        let effects = inner.chain((is_effect || record.inner_effects.is_empty()).then_some(own));
        let effects = effects.map(|(function, key, is_protected)| Applied {
            function: function.clone(),
            key: key.clone(),
            is_protected,
            is_certain: succeeded,
            within: Vec::new(),
        });
        Self {
            id: new_id(),
            function: record.function.clone(),
            succeeded,
            is_at_most_once: record.effect == Effect::AtMostOnce,
            effects: effects.filter(|_| record.in_doubt || succeeded).collect(),
            key: key.filter(|_| !is_borrowed),
            record: Some(record),
            ..Self::default()
        }
    }
}

/// An effect that applied, or may have.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Applied {
    /// The function's `name`.
    pub function: Cow<'static, str>,
    /// Its key, or the id that `key =` names.
    pub key: Option<String>,
    /// Whether the service would know a repeat by that key.
    pub is_protected: bool,
    /// Whether it returned a success.
    pub is_certain: bool,
    /// The function and key of each effect that it is a part of, outermost first.
    pub within: Vec<(Cow<'static, str>, Option<String>)>,
}

/// The type of [`Applied::within`].
pub(crate) type Within = Vec<(Cow<'static, str>, Option<String>)>;

/// Counting up from a random start keeps a store's index in order.
pub(crate) fn new_id() -> u64 {
    static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| (crate::random::bits() >> 2).into());
    NEXT.fetch_add(1, Relaxed)
}
