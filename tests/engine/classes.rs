//! What each class of failure leads to, and which error comes back.

use std::{cell::RefCell, time::Duration};

use retry_runtime::{Class, Outcome, Verdict, observe, retry};

use crate::script::{Reply, Script, ms};

#[retry(effect = "pure")]
async fn read(script: &Script) -> Reply {
    script.call()
}

#[tokio::test(start_paused = true)]
async fn a_first_success_leaves_no_record() {
    assert_eq!(observe(read(&Script::transient(0))).await, (Ok(1), vec![]));
}

#[tokio::test(start_paused = true)]
async fn transient_failures_get_three_retries_and_the_last_is_returned() {
    assert_eq!(read(&Script::transient(3)).await, Ok(4));
    let (result, records) = observe(read(&Script::transient(9))).await;
    assert_eq!(result.unwrap_err().attempt(), 4);
    assert_eq!((records[0].outcome(), records[0].needs_review()), (Outcome::Exhausted, true));
    assert_eq!(records[0].function(), "engine::classes::read");
}

#[tokio::test(start_paused = true)]
async fn other_classes_stop_at_once() {
    for (verdict, outcome, needs_review) in [
        (Verdict::deterministic(), Outcome::Deterministic, true),
        (Verdict::deterministic().expected(), Outcome::Deterministic, false),
        (Verdict::unknown(), Outcome::Unknown, true),
        (Verdict::cancelled(), Outcome::Cancelled, false),
        (Verdict::repairable("no"), Outcome::RepairFailed, true),
    ] {
        let script = Script::new([verdict]);
        let (result, records) = observe(read(&script)).await;
        assert_eq!((result.unwrap_err().attempt(), script.calls()), (1, 1));
        assert_eq!((records[0].outcome(), records[0].needs_review()), (outcome, needs_review));
    }
}

#[tokio::test(start_paused = true)]
async fn report_first_holds_only_while_all_failures_are_transient() {
    #[retry(transient = 2, report = "first", effect = "idempotent")]
    async fn put(script: &Script) -> Reply {
        script.call()
    }
    assert_eq!(put(&Script::transient(9)).await.unwrap_err().attempt(), 1);
    let refused = Script::new([Verdict::transient(), Verdict::deterministic()]);
    assert_eq!(put(&refused).await.unwrap_err().attempt(), 2);
}

#[tokio::test(start_paused = true)]
async fn classify_replaces_the_trait() {
    fn by_length(error: &str) -> Verdict {
        if error.is_empty() { Verdict::transient() } else { Verdict::deterministic() }
    }
    #[retry(classify = by_length, effect = "pure")]
    async fn spell() -> Result<(), String> {
        Err("x".repeat(attempt!().number() as usize / 3))
    }
    let (result, records) = observe(spell()).await;
    assert_eq!((result, records[0].attempt_count()), (Err("x".into()), 3));
}

#[tokio::test(start_paused = true)]
async fn on_retry_runs_before_each_retry_and_not_after_the_last_failure() {
    type Seen = RefCell<Vec<(usize, u32, u32, Class, Duration)>>;
    #[retry(
        transient = 2, repairable = 1, jitter = "none", effect = "pure",
        on_retry = |error, retry| seen.borrow_mut().push((error.attempt(), retry.attempt(), retry.limit(), retry.verdict().class(), retry.wait())),
    )]
    async fn ask(script: &Script, seen: &Seen) -> Reply {
        script.send(format!("{:?}", feedback!()))
    }
    let (transient, seen) = (Verdict::transient, Seen::default());
    let script = Script::new([transient(), Verdict::repairable("no"), transient(), transient()]);
    assert_eq!(ask(&script, &seen).await.unwrap_err().attempt(), 4);
    let expected = [
        (1, 1, 4, Class::Transient, ms(1000)),
        (2, 2, 4, Class::Repairable, ms(0)),
        (3, 3, 4, Class::Transient, ms(2000)),
    ];
    assert_eq!(seen.into_inner(), expected);
}

#[tokio::test(start_paused = true)]
async fn counts_and_delays_may_be_constants() {
    const DELAY: Duration = ms(40);
    #[retry(transient = RETRIES, base_delay = DELAY, factor = RETRIES + 1, jitter = "none", name = "renamed", effect = "pure")]
    async fn poll<const RETRIES: usize>(script: &Script) -> Reply {
        script.call()
    }
    let script = Script::transient(9);
    let (_, records) = observe(poll::<2>(&script)).await;
    assert_eq!((script.waits(), records[0].function()), (vec![ms(40), ms(120)], "renamed"));
}
