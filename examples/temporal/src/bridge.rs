//! Runs `#[retry]` functions inside Temporal's own retry loop.

use std::{fmt::Display, fs::File, io, path::PathBuf, time::Duration};

use retry_runtime::{
    Classify, Decision, Effect, IdempotencyKey, Outcome, Policy, Record, Retrier, RetryError,
    explain,
};
use serde_json::json;
use temporalio_sdk::{
    ApplicationFailure,
    activities::{ActivityError, ActivityInfo},
};

/// How long Temporal may keep trying. It must be shorter than the provider remembers a key.
pub const PATIENCE: Duration = Duration::from_secs(60 * 60);

/// A key that is the same in every attempt of one step, on every worker. `step` must name the step
/// within its workflow's run, which an activity's id need not do.
pub fn key(info: &ActivityInfo, step: &str) -> Result<IdempotencyKey, ActivityError> {
    let run = info.workflow_run_id.as_deref().or(info.activity_run_id.as_deref());
    let run: IdempotencyKey =
        run.unwrap_or_default().parse().map_err(ApplicationFailure::non_retryable)?;
    Ok(run.child(step))
}

/// The steps that some worker has begun. Temporal's own count cannot tell, since it can be reset.
///
/// The folder stands for a table with a unique key that all workers share.
pub struct Claims(pub PathBuf);

impl Claims {
    /// True only for the first attempt at a step.
    pub fn claim(&self, key: &IdempotencyKey) -> io::Result<bool> {
        match File::create_new(self.0.join(key.child("claim").as_str())) {
            Ok(_) => File::open(&self.0)?.sync_all().map(|()| true),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            Err(error) => Err(error),
        }
    }
}

/// Runs work that Temporal may repeat: pure, idempotent, or effectful with [`key`].
///
/// `is_first` is from [`Claims::claim`].
pub async fn repeatable<T, E: Classify + Display>(
    is_first: bool,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, ApplicationFailure> {
    // Temporal is a retry loop around the work, so the nesting rules apply to it: it may not
    // repeat an unkeyed effect, nor retry what the function has retried already.
    let mut temporal = Retrier::new("temporal", Effect::Idempotent)
        .policy(&Policy::new().max_retry_after(PATIENCE).max_delay(Duration::ZERO));
    let error = match temporal.watch(explain(work)).await {
        Ok(value) => {
            temporal.succeeded();
            return Ok(value);
        }
        Err(error) => error,
    };
    let decision = error.record().is_some_and(leaves_room).then(|| temporal.failed(error.inner()));
    let (is_final, hint) = match decision {
        // With no backoff of ours, a wait is the server's hint. Without one, Temporal chooses.
        Some(Decision::Retry(wait)) => (false, Some(wait).filter(|wait| !wait.is_zero())),
        _ => (true, None),
    };
    // An earlier attempt may have applied the effect and died, whatever this one was told.
    let in_doubt = decision == Some(Decision::Stop(Outcome::NestedEffect))
        || !is_first && error.record().is_some_and(has_effect);
    Err(failure(&error, is_final, hint, in_doubt))
}

/// Runs an effect that has no key. Only the function itself retries, since only it can hold
/// proof that nothing was applied.
pub async fn once<T, E: Display>(
    is_first: bool,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, ApplicationFailure> {
    // When a worker dies, Temporal runs the activity again without asking anyone.
    if !is_first {
        return Err(ApplicationFailure::builder("an earlier attempt may have applied this effect")
            .type_name(Outcome::MayHaveApplied.to_string())
            .non_retryable(true)
            .details(json!({"in_doubt": true}))
            .build());
    }
    explain(work).await.map_err(|error| failure(&error, true, None, false))
}

/// Whether the call stopped only for its own limits, and not because a retry is futile or unsafe.
fn leaves_room(record: &Record) -> bool {
    let is_unkeyed = record.effect() == Effect::Effectful && record.idempotency_key().is_none();
    !is_unkeyed
        && matches!(
            record.outcome(),
            Outcome::Exhausted | Outcome::HintTooLong | Outcome::OutOfTime
        )
}

fn has_effect(record: &Record) -> bool {
    matches!(record.effect(), Effect::Effectful | Effect::AtMostOnce)
}

/// Temporal stores a failure in the workflow's history, so it gets the record, which is redacted,
/// in place of the error.
fn failure<E: Display>(
    error: &RetryError<E>,
    is_final: bool,
    hint: Option<Duration>,
    in_doubt: bool,
) -> ApplicationFailure {
    let record = error.record();
    let in_doubt = in_doubt || record.is_some_and(Record::in_doubt);
    let message = match record {
        Some(record) => format!("{} stopped: {}", record.function(), record.outcome()),
        None => error.inner().to_string(),
    };
    ApplicationFailure::builder(if in_doubt { format!("{message} (in doubt)") } else { message })
        .maybe_type_name(record.and_then(Record::tag).map(str::to_owned))
        .non_retryable(is_final)
        .maybe_next_retry_delay(hint)
        .details(json!({"in_doubt": in_doubt, "record": record}))
        .build()
}

#[cfg(test)]
mod tests;
