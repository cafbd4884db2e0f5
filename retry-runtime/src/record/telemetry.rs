//! The events and metrics of retries and records. `docs/telemetry.md` lists their names.

use std::{borrow::Cow, time::Duration};

use tracing::Level;

use super::{
    account::{Failure, Record},
    journal::millis,
};
use crate::model::Outcome;

#[expect(clippy::ptr_arg, reason = "a borrowed name is known to come from the source code")]
pub(crate) fn retrying(function: &Cow<'static, str>, failure: &Failure, wait: Duration) {
    tracing::warn!(
        target: "retry::retrying",
        function = &**function,
        attempt = failure.attempt,
        class = failure.class.as_str(),
        tag = failure.tag(),
        wait_ms = millis(wait),
        error = failure.message(),
        "retrying"
    );
    #[cfg(feature = "metrics")]
    metrics::counter!("retry_retries_total", "function" => label(function), "class" => failure.class.as_str()).increment(1);
}

#[cfg(feature = "metrics")]
#[expect(clippy::ptr_arg, reason = "a borrowed name is known to come from the source code")]
pub(crate) fn waited(function: &Cow<'static, str>, wait: Duration) {
    metrics::histogram!("retry_wait_seconds", "function" => label(function)).record(wait);
}

pub(crate) fn ended(record: &Record) {
    // The message goes with the tag, which for a call in doubt is not the last failure's.
    let tagged = record.failures.iter().rfind(|failure| failure.tag == record.tag);
    let error = tagged.or(record.failures.last()).and_then(Failure::message);
    // An event's level is fixed where it is written.
    macro_rules! emit {
        ($level:expr, $message:literal) => {
            tracing::event!(
                target: "retry::record",
                $level,
                function = record.function(),
                effect = record.effect.as_str(),
                outcome = record.outcome.as_str(),
                needs_review = record.needs_review,
                in_doubt = record.in_doubt,
                idempotency_key = record.idempotency_key(),
                tag = record.tag(),
                attempt_count = record.attempt_count,
                error,
                $message
            )
        };
    }
    match record.outcome {
        Outcome::Recovered if record.needs_review => emit!(Level::ERROR, "recovered"),
        Outcome::Recovered => emit!(Level::INFO, "recovered"),
        _ if record.needs_review => emit!(Level::ERROR, "gave up"),
        _ => emit!(Level::INFO, "gave up"),
    }
    #[cfg(feature = "metrics")]
    {
        let function = label(&record.function);
        metrics::counter!("retry_outcomes_total", "function" => function.clone(), "outcome" => record.outcome.as_str()).increment(1);
        if record.in_doubt {
            metrics::counter!("retry_in_doubt_total", "function" => function).increment(1);
        }
    }
}

/// Names in the source code are finite. Those made at run time are not, so only the first few become labels.
#[cfg(feature = "metrics")]
#[expect(clippy::ptr_arg, reason = "a borrowed name is known to come from the source code")]
fn label(function: &Cow<'static, str>) -> Cow<'static, str> {
    use std::{
        collections::BTreeSet,
        sync::{Mutex, PoisonError},
    };

    const RUN_TIME_NAMES: usize = 200;
    static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

    if let Cow::Owned(name) = function {
        let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
        if !seen.contains(name) {
            if seen.len() == RUN_TIME_NAMES {
                return "other".into();
            }
            seen.insert(name.clone());
        }
    }
    function.clone()
}
