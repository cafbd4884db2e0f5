//! What an upstream changes in one call's decisions, and what it leaves alone.

use std::time::Duration;

use retry_runtime::{Outcome, Retrying, Upstream, Verdict, observe, retry};

use crate::script::{Error, Reply, Script, hinted, ms};

/// The attempt, the limit and the wait that `on_retry` was told of.
type Told = Vec<(u32, u32, Duration)>;

#[retry(
    transient = 1, repairable = 1, jitter = "none", upstream = upstream, lend(told), effect = "pure",
    on_retry = |_: &Error, next: &Retrying| told.push((next.attempt(), next.limit(), next.wait())),
)]
async fn ask(upstream: &Upstream, script: &Script, told: &mut Told) -> Reply {
    let _ = feedback!();
    script.call()
}

#[tokio::test(start_paused = true)]
async fn a_paced_retry_spends_no_count_and_takes_no_backoff() {
    let (upstream, mut told) = (Upstream::new("api"), Told::new());
    let script = Script::new([hinted(ms(10)), hinted(ms(20)), Verdict::transient()]);
    assert_eq!(ask(&upstream, &script, &mut told).await, Ok(4));
    assert_eq!(told, [(1, 4, ms(10)), (2, 5, ms(20)), (3, 5, ms(1000))]);
}

#[tokio::test(start_paused = true)]
async fn a_spent_budget_stops_only_transient_retries() {
    let upstream = Upstream::builder("api").budget(0.0, 0).build();
    for (verdict, outcome) in [
        (Verdict::transient(), Outcome::Budget),
        (Verdict::repairable("shorter"), Outcome::Recovered),
        (Verdict::deterministic(), Outcome::Deterministic),
        (Verdict::transient().with_retry_after(ms(121_000)), Outcome::HintTooLong),
    ] {
        let (_, records) = observe(ask(&upstream, &Script::new([verdict]), &mut Told::new())).await;
        assert_eq!(records[0].outcome(), outcome);
    }
}
