use futures::future::join_all;
use retry_runtime::{Outcome, Upstream, Verdict};
use tokio::time::sleep;

use crate::support::*;

const fn budgeted() -> Upstream {
    Upstream::builder("api").budget(0.2, 20).build()
}

fn flaky(failures: usize) -> Script {
    Script::failing(vec![Verdict::transient(); failures])
}

async fn after_an_outage() -> Upstream {
    let upstream = budgeted();
    calls(&upstream, &Script::always(Verdict::transient()), 100).await;
    assert_eq!(outcome(call(&upstream, &flaky(1))).await, Outcome::Budget);
    upstream
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_not_amplified_however_slowly_calls_come() {
    for (workers, latency) in [(1000, millis(10)), (10, secs(1)), (1, secs(30))] {
        let upstream = budgeted();
        calls(&upstream, &Script::ok(), 5000).await;
        let down = Script::always(Verdict::transient()).taking(latency);
        join_all((0..workers).map(|_| calls(&upstream, &down, 10_000 / workers))).await;
        assert!(
            (10_100..=10_500).contains(&down.count()),
            "{workers} workers sent {}",
            down.count()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_few_successes_bring_retries_back() {
    let upstream = after_an_outage().await;
    calls(&upstream, &Script::ok(), 15).await;
    assert!(call(&upstream, &flaky(3)).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_lull_brings_retries_back() {
    let upstream = after_an_outage().await;
    sleep(secs(20)).await;
    assert!(call(&upstream, &flaky(3)).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_quiet_service_keeps_its_retries() {
    let upstream = budgeted();
    for _ in 0..100 {
        assert!(call(&upstream, &flaky(3)).await.is_ok());
        sleep(secs(2)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn retries_are_a_share_of_successes_above_the_reserve() {
    let upstream = Upstream::builder("api").budget(0.5, 3).build();
    calls(&upstream, &Script::ok(), 40).await;
    let down = Script::always(Verdict::transient());
    join_all((0..100).map(|_| call(&upstream, &down))).await;
    assert_eq!(down.count(), 100 + 20 + 3);
}

#[tokio::test(start_paused = true)]
async fn other_failures_neither_spend_nor_earn_retries() {
    let upstream = Upstream::builder("api").budget(1.0, 1).build();
    for verdict in [Verdict::deterministic(), Verdict::repairable("too long"), Verdict::unknown()] {
        calls(&upstream, &Script::always(verdict), 50).await;
    }
    let down = Script::always(Verdict::transient());
    assert_eq!(outcome(call(&upstream, &down)).await, Outcome::Budget);
    assert_eq!(down.count(), 2);
}
