//! The events of retries and records. `docs/telemetry.md` lists their names.

use std::{
    borrow::Cow,
    collections::HashSet,
    sync::{LazyLock, Mutex, PoisonError},
    time::Duration,
};

use tracing::Level;

use super::{
    account::{Failure, Record},
    journal::millis,
};
use crate::model::{Advice, Outcome};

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
    #[cfg(any(feature = "metrics", feature = "metrics024"))]
    super::metrics::count("retry_retries_total", function, Some(("class", failure.class.as_str())));
}

#[expect(clippy::ptr_arg, reason = "a borrowed name is known to come from the source code")]
pub(crate) fn hedging(function: &Cow<'static, str>, after: Duration) {
    tracing::debug!(target: "retry::hedging", function = &**function, after_ms = millis(after), "hedging");
    #[cfg(any(feature = "metrics", feature = "metrics024"))]
    super::metrics::count("retry_hedges_total", function, None);
}

/// Once for each function.
fn advise_on_unknown(function: &str) {
    const MOST_FUNCTIONS: usize = 1000;
    static ADVISED: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);
    let is_first = || {
        let mut advised = ADVISED.lock().unwrap_or_else(PoisonError::into_inner);
        advised.len() < MOST_FUNCTIONS
            && !advised.contains(function)
            && advised.insert(function.into())
    };
    if tracing::enabled!(target: "retry::unknown", Level::WARN) && is_first() {
        tracing::warn!(target: "retry::unknown", function, advice = Advice::Unknown.text(), "an error was not recognised");
    }
}

pub(crate) fn ended(record: &Record) {
    if record.outcome == Outcome::Unknown {
        advise_on_unknown(record.function());
    }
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
                advice = record.advice(),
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
    #[cfg(any(feature = "metrics", feature = "metrics024"))]
    {
        let outcome = Some(("outcome", record.outcome.as_str()));
        super::metrics::count("retry_outcomes_total", &record.function, outcome);
        if record.in_doubt {
            super::metrics::count("retry_in_doubt_total", &record.function, None);
        }
    }
}
