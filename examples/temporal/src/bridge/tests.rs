use retry_runtime::{Verdict, retry, testing::no_wait};

use super::*;

#[derive(Debug, thiserror::Error)]
#[error("failed")]
struct Fails(Verdict);

impl Classify for Fails {
    fn classify(&self) -> Verdict {
        self.0.clone()
    }
}

const MAYBE: Verdict = Verdict::transient();
const UNSENT: Verdict = Verdict::transient().not_applied();

#[retry(transient = 0, effect = "effectful")]
async fn charge(verdict: Verdict, idempotency_key: Option<&str>) -> Result<(), Fails> {
    Err(Fails(verdict.with_tag(idempotency_key.unwrap_or("none").to_owned())))
}

#[retry(transient = 0, effect = "at_most_once")]
async fn send(verdict: Option<Verdict>) -> Result<(), Fails> {
    verdict.map_or(Ok(()), |verdict| Err(Fails(verdict)))
}

#[retry(transient = 2, effect = "pure")]
async fn read(verdict: Verdict) -> Result<(), Fails> {
    Err(Fails(verdict))
}

async fn is_final(work: impl Future<Output = Result<(), Fails>>) -> bool {
    no_wait(repeatable(true, work)).await.unwrap_err().is_non_retryable()
}

#[tokio::test]
async fn only_transient_failures_are_retryable() {
    assert!(!is_final(charge(MAYBE, Some("k"))).await);
    assert!(!is_final(charge(Verdict::throttled(), Some("k"))).await);
    for verdict in [
        Verdict::deterministic(),
        Verdict::unknown(),
        Verdict::cancelled(),
        Verdict::repairable("fix"),
    ] {
        assert!(is_final(charge(verdict.clone(), Some("k"))).await, "{verdict:?}");
    }
}

#[tokio::test]
async fn an_effect_that_could_happen_twice_is_final() {
    assert!(is_final(charge(MAYBE, None)).await);
    assert!(is_final(charge(UNSENT, None)).await);
    assert!(is_final(send(Some(MAYBE))).await);
    assert!(!is_final(send(Some(UNSENT))).await);
}

#[tokio::test]
async fn a_failure_after_an_unkeyed_effect_or_a_random_key_is_final() {
    assert!(is_final(async { send(None).await.and(charge(MAYBE, Some("k")).await) }).await);
    assert!(is_final(async { charge(MAYBE, Some(IdempotencyKey::random().as_str())).await }).await);
}

#[tokio::test]
async fn a_failure_that_no_function_vouches_for_is_final() {
    assert!(is_final(async { Err(Fails(MAYBE)) }).await);
}

#[tokio::test]
async fn what_the_function_has_retried_is_final() {
    assert!(is_final(read(MAYBE)).await);
}

#[tokio::test]
async fn a_hint_too_long_for_the_function_goes_to_temporal() {
    let hint = Duration::from_secs(600);
    let failure = repeatable(true, read(MAYBE.with_retry_after(hint))).await.unwrap_err();
    assert!(!failure.is_non_retryable());
    assert!((hint..=hint.mul_f64(1.1)).contains(&failure.next_retry_delay().unwrap()));

    assert!(is_final(read(MAYBE.with_retry_after(PATIENCE * 2))).await);
    assert_eq!(
        repeatable(true, charge(MAYBE, Some("k"))).await.unwrap_err().next_retry_delay(),
        None
    );
}

#[tokio::test]
async fn once_is_never_handed_back_or_run_again() {
    assert!(once(true, send(None)).await.is_ok());
    assert!(once(true, send(Some(UNSENT))).await.unwrap_err().is_non_retryable());
    assert!(once(false, send(None)).await.unwrap_err().is_non_retryable());
}

#[tokio::test]
async fn a_refusal_does_not_clear_an_earlier_attempt() {
    for (is_first, in_doubt) in [(true, false), (false, true)] {
        let refused = charge(Verdict::deterministic().not_applied(), Some("k"));
        let failure = repeatable(is_first, refused).await.unwrap_err();
        assert_eq!(failure.to_string().contains("in doubt"), in_doubt, "{failure}");
    }
}

#[test]
fn a_step_is_claimed_once_whatever_temporal_counts() {
    let folder = tempfile::tempdir().unwrap();
    let claim =
        |key: &str| super::Claims(folder.path().into()).claim(&key.parse().unwrap()).unwrap();
    assert_eq!([claim("a"), claim("b"), claim("a")], [true, true, false]);
}
