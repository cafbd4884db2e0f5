//! Hand-written loops.

use retry_runtime::{
    Decision, Effect, Jitter, Outcome, Policy, Retrier, Verdict, observe, observe_blocking, retry,
    testing::no_wait_blocking,
};
use tokio::{runtime::Builder, time::Instant};

use crate::script::{Error, Reply, Script, ms};

const EXACT: Policy = Policy::new().jitter(Jitter::None).repairable(1);

fn failure(verdict: Verdict) -> Error {
    Error::Attempt(0, verdict)
}

#[test]
fn an_effect_is_retried_only_with_a_key_and_is_never_repaired() {
    let charge = || Retrier::new(String::from("charge"), Effect::Effectful).policy(&EXACT);
    let transient = failure(Verdict::transient());
    assert_eq!(charge().failed(&transient), Decision::Stop(Outcome::NoKey));
    assert_eq!(charge().key(" ").failed(&transient), Decision::Stop(Outcome::NoKey));
    assert_eq!(charge().key("k").failed(&transient), Decision::Retry(ms(1000)));
    assert_eq!(
        charge().key("k").failed(&failure(Verdict::repairable("no"))),
        Decision::Stop(Outcome::RepairFailed)
    );
}

#[test]
fn a_stop_is_final_and_is_recorded_once() {
    let ((), records) = observe_blocking(|| {
        let mut retrier = Retrier::new("stream", Effect::Pure);
        retrier.commit();
        for _ in 0..2 {
            assert_eq!(
                retrier.failed(&failure(Verdict::transient())),
                Decision::Stop(Outcome::Committed)
            );
        }
        retrier.succeeded();
    });
    assert_eq!(
        records.iter().map(|record| record.outcome()).collect::<Vec<_>>(),
        [Outcome::Committed]
    );
}

#[tokio::test(start_paused = true)]
async fn it_waits_feeds_back_and_records_like_the_attribute() {
    let start = Instant::now();
    let ((), records) = observe(async {
        let mut retrier = Retrier::new("ask", Effect::Pure).policy(&EXACT);
        for verdict in [Verdict::repairable("shorter"), Verdict::transient()] {
            assert!(matches!(retrier.failed_as(&verdict, &"oops"), Decision::Retry(_)));
            retrier.wait().await;
        }
        assert_eq!(
            (retrier.attempt().number(), retrier.feedback().unwrap().to_string()),
            (3, "shorter".into())
        );
        retrier.succeeded();
    })
    .await;
    assert_eq!(
        (records[0].outcome(), records[0].attempt_count(), start.elapsed()),
        (Outcome::Recovered, 3, ms(1000))
    );
    assert_eq!(records[0].failures()[1].waited(), ms(1000));
}

#[tokio::test(start_paused = true)]
async fn retry_for_counts_from_the_start_of_the_first_attempt() {
    let mut retrier = Retrier::new("slow", Effect::Pure).policy(&EXACT.retry_for(ms(5000)));
    tokio::time::sleep(ms(4500)).await;
    assert_eq!(retrier.failed(&failure(Verdict::transient())), Decision::Stop(Outcome::OutOfTime));
}

#[test]
fn a_blocking_wait_sleeps_unless_it_is_skipped() {
    let wait_once = |delay| {
        let mut retrier =
            Retrier::new("read", Effect::Pure).policy(&EXACT.base_delay(delay).max_delay(delay));
        assert_eq!(retrier.failed(&failure(Verdict::transient())), Decision::Retry(delay));
        retrier.wait_blocking();
    };
    let start = Instant::now();
    wait_once(ms(20));
    assert!(start.elapsed() >= ms(20));
    let ((), records) = observe_blocking(|| no_wait_blocking(|| wait_once(ms(1 << 40))));
    assert_eq!(records[0].failures()[0].waited(), ms(1 << 40));
}

#[tokio::test]
async fn a_blocking_wait_needs_nothing_of_the_runtime_that_it_blocks() {
    let mut retrier = Retrier::new("read", Effect::Pure).policy(&EXACT.base_delay(ms(5)));
    assert_eq!(retrier.failed(&failure(Verdict::transient())), Decision::Retry(ms(5)));
    retrier.wait_blocking();
    assert_eq!(format!("{retrier:?}"), r#"Retrier { name: "read", attempt: 2, .. }"#);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_begins_when_its_wait_returns() {
    let ((), records) = observe(async {
        let mut retrier = Retrier::new("read", Effect::Pure).policy(&EXACT);
        let _ = retrier.failed(&failure(Verdict::transient()));
        tokio::time::sleep(ms(3000)).await;
        retrier.wait().await;
        let _ = retrier.failed(&failure(Verdict::unknown()));
    })
    .await;
    let failures = records[0].failures();
    assert_eq!((failures[0].waited(), failures[1].took()), (ms(4000), Some(ms(0))));
}

#[test]
fn a_clock_that_steps_back_spends_no_time() {
    let paused = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let mut retrier = paused.block_on(async {
        tokio::time::sleep(ms(3_600_000)).await;
        Retrier::new("moved", Effect::Pure).policy(&EXACT.retry_for(ms(5000)))
    });
    assert_eq!(retrier.failed(&failure(Verdict::transient())), Decision::Retry(ms(1000)));
}

#[tokio::test(start_paused = true)]
async fn an_abandoned_effect_is_in_doubt_unless_it_was_only_waiting() {
    let charge = || Retrier::new("charge", Effect::AtMostOnce).policy(&EXACT);
    let refused = failure(Verdict::transient().not_applied());
    let ((), records) = observe(async {
        charge().succeeded();
        drop(charge());

        let mut waiting = charge();
        let _ = waiting.failed(&refused);
        assert!(tokio::time::timeout(ms(1), waiting.wait()).await.is_err());
        drop(waiting);

        // The loop may have slept by itself and tried again.
        let _ = charge().failed(&refused);
    })
    .await;
    let summary: Vec<_> =
        records.iter().map(|record| (record.outcome(), record.in_doubt())).collect();
    assert_eq!(
        summary,
        [(Outcome::Dropped, true), (Outcome::Dropped, false), (Outcome::Dropped, true)]
    );
}

#[tokio::test(start_paused = true)]
async fn the_nesting_rules_hold_around_it_and_inside_it() {
    #[retry(effect = "pure")]
    async fn inner(script: &Script) -> Reply {
        script.call()
    }
    let mut retrier = Retrier::new("outer", Effect::Pure);
    let error = retrier.watch(inner(&Script::transient(9))).await.unwrap_err();
    assert_eq!(retrier.failed(&error), Decision::Stop(Outcome::Nested));

    #[retry(effect = "pure")]
    async fn mislabelled(script: &Script) -> Reply {
        Retrier::new("charge", Effect::Effectful).key(1).succeeded();
        script.call()
    }
    assert_eq!(mislabelled(&Script::transient(1)).await.unwrap_err().attempt(), 1);
}
