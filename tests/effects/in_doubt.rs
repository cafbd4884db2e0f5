//! Which error the caller gets, and when a call is in doubt.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use retry_runtime::{Outcome::*, Verdict, observe, retry};
use tokio::time::timeout;

use crate::{
    script::{Reply, Script, ms},
    support::{Ending, down, lost, outcomes, refused, slowly},
};

#[retry(transient = 2, jitter = "none", effect = "effectful")]
async fn charge(script: &Script, delays: &[u64], idempotency_key: &str) -> Reply {
    assert_eq!(idempotency_key, "k");
    slowly(script, delays).await
}

#[retry(effect = "at_most_once")]
async fn transfer(script: &Script) -> Reply {
    script.call()
}

async fn failed_charge(failures: impl IntoIterator<Item = Verdict>) -> Ending {
    Ending::of(charge(&Script::new(failures), &[], "k")).await
}

#[tokio::test(start_paused = true)]
async fn a_success_ends_all_doubt() {
    let (result, records) = observe(charge(&Script::new([lost(), lost()]), &[], "k")).await;
    assert_eq!((result, outcomes(&records)), (Ok(3), vec![Recovered]));
    assert!(!records[0].in_doubt() && !records[0].needs_review());
}

#[tokio::test(start_paused = true)]
async fn the_first_failure_that_may_have_applied_beats_a_later_refusal() {
    let declined = Verdict::deterministic().not_applied().expected();
    let ending = failed_charge([refused(), lost(), declined]).await;
    assert_eq!(ending.by_attempt(2, Deterministic).in_doubt().record.tag(), Some("lost"));
    failed_charge([lost(), lost(), lost()]).await.by_attempt(1, Exhausted).in_doubt();
}

#[tokio::test(start_paused = true)]
async fn refusals_alone_leave_no_doubt() {
    failed_charge([refused(), refused(), refused()]).await.by_attempt(3, Exhausted).reviewed();
    let declined = Verdict::deterministic().not_applied().expected();
    failed_charge([refused(), declined]).await.by_attempt(2, Deterministic).unreviewed();
}

#[tokio::test(start_paused = true)]
async fn doubt_needs_review_whatever_the_class() {
    for (verdict, outcome) in [
        (Verdict::cancelled(), Cancelled),
        (Verdict::deterministic().expected(), Deterministic),
        (Verdict::unknown(), Unknown),
        (Verdict::repairable("bad reply"), RepairFailed),
        (Verdict::throttled().with_retry_after(ms(u64::MAX)), HintTooLong),
    ] {
        failed_charge([verdict]).await.by_attempt(1, outcome).in_doubt();
    }
}

#[tokio::test(start_paused = true)]
async fn the_failure_in_doubt_stays_in_a_record_that_is_cut_short() {
    #[retry(transient = 40, key = script.id, effect = "effectful")]
    async fn patient(script: &Script) -> Reply {
        script.call()
    }
    let script = Script::new((1..=41).map(|n| if n == 20 { lost() } else { refused() }));
    let record = Ending::of(patient(&script)).await.by_attempt(20, Exhausted).record;
    let kept: Vec<_> = record.failures().iter().map(|failure| failure.attempt()).collect();
    assert_eq!(kept, [1, 2, 3, 4, 5, 6, 7, 8, 20, 39, 40, 41]);
}

#[tokio::test(start_paused = true)]
async fn report_first_holds_while_all_are_transient_and_none_is_in_doubt() {
    #[retry(transient = 2, report = "first", effect = "idempotent")]
    async fn put(script: &Script) -> Reply {
        script.call()
    }
    #[retry(report = "first", effect = "at_most_once")]
    async fn send(script: &Script) -> Reply {
        script.call()
    }
    Ending::of(put(&down())).await.by_attempt(1, Exhausted).reviewed();
    let script = Script::new([lost(), Verdict::deterministic()]);
    Ending::of(put(&script)).await.by_attempt(2, Deterministic);
    let script = Script::new([refused(), lost()]);
    Ending::of(send(&script)).await.by_attempt(2, MayHaveApplied).in_doubt();
}

#[tokio::test(start_paused = true)]
async fn at_most_once_retries_only_after_proof() {
    assert_eq!(transfer(&Script::new([refused(), refused()])).await, Ok(3));
    let script = Script::new([refused(), lost()]);
    Ending::of(transfer(&script)).await.by_attempt(2, MayHaveApplied).in_doubt();
    assert_eq!(script.calls(), 2);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_retried_after_commit() {
    #[retry(effect = "pure")]
    async fn stream(script: &Script) -> Reply {
        if attempt!().number() == 2 {
            commit!();
        }
        script.call()
    }
    Ending::of(stream(&down())).await.by_attempt(2, Committed).reviewed();
}

#[tokio::test(start_paused = true)]
async fn a_dropped_effect_is_in_doubt_only_if_it_may_have_applied() {
    for (first, delays, dropped_at, attempts, in_doubt) in [
        (refused(), [9, 0], 500, 1, true),
        (refused(), [0, 9], 1500, 2, true),
        (lost(), [0, 0], 500, 1, true),
        (refused(), [0, 0], 500, 1, false),
    ] {
        let script = Script::new([first]);
        let (_, records) = observe(timeout(ms(dropped_at), charge(&script, &delays, "k"))).await;
        tokio::time::sleep(ms(60_000)).await;
        assert_eq!((outcomes(&records), script.calls()), (vec![Dropped], attempts));
        assert_eq!((records[0].in_doubt(), records[0].needs_review()), (in_doubt, in_doubt));
        assert_eq!(records[0].idempotency_key(), Some("k"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_dropped_in_a_wait_is_tagged_with_the_failure_in_doubt() {
    let script = Script::new([lost(), refused()]);
    let (_, records) = observe(timeout(ms(1500), charge(&script, &[], "k"))).await;
    assert_eq!((records[0].attempt_count(), records[0].tag()), (2, Some("lost")));
    assert_eq!(records[0].failures()[1].waited(), ms(500));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_safe_to_repeat_is_not_in_doubt_when_dropped_in_mid_attempt() {
    #[retry(jitter = "none", effect = "idempotent")]
    async fn put(script: &Script) -> Reply {
        slowly(script, &[0, 9]).await
    }
    let (_, records) = observe(timeout(ms(1500), put(&down()))).await;
    assert_eq!((outcomes(&records), records[0].attempt_count()), (vec![Dropped], 2));
    assert!(!records[0].in_doubt() && !records[0].needs_review());
}

#[tokio::test]
async fn an_effect_that_was_never_polled_leaves_no_record() {
    assert_eq!(observe(async { drop(charge(&down(), &[], "k")) }).await.1, []);
}

#[tokio::test]
async fn a_panic_in_an_effect_or_its_classifier_is_in_doubt_and_goes_on_unwinding() {
    #[retry(classify = |_| panic!("in the classifier"), effect = "at_most_once")]
    async fn send(script: &Script) -> Reply {
        script.call()
    }
    let script = down();
    for call in [charge(&script, &[], "another").boxed(), send(&script).boxed()] {
        let (result, records) = observe(AssertUnwindSafe(call).catch_unwind()).await;
        assert!(result.is_err());
        assert_eq!(outcomes(&records), [Dropped]);
        assert_eq!((records[0].in_doubt(), records[0].tag()), (true, Some("panic")));
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_that_is_held_is_dropped_with_its_call() {
    use std::{io, sync::Arc};

    #[retry(key = key, effect = "effectful")]
    async fn pay(key: &str, cause: &Arc<io::Error>) -> io::Result<()> {
        assert_eq!(key, "k");
        Err(io::Error::new(io::ErrorKind::TimedOut, Arc::clone(cause)))
    }
    let cause = Arc::new(io::Error::from(io::ErrorKind::TimedOut));
    let mut call = Box::pin(pay("k", &cause));
    assert!(futures::poll!(&mut call).is_pending() && Arc::strong_count(&cause) == 2);
    drop(call);
    assert_eq!(Arc::strong_count(&cause), 1);
}
