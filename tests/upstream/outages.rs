//! What one call sees while a service accepts nothing.

use std::time::Duration;

use futures::future::join_all;
use retry_runtime::{
    Effect, Outcome, Retrier, Upstream, Verdict, WaitingFor, retry, testing::no_wait,
};
use tokio::time::{Instant, sleep};

use crate::{service::Error, support::*};

fn down() -> Script {
    Script::always(Verdict::transient()).taking(millis(10))
}

#[tokio::test(start_paused = true)]
async fn an_outage_gets_one_request_a_call_and_the_probes() {
    let (upstream, script, started) = (Upstream::new("api"), down(), Instant::now());
    let outcomes = join_all((0..300).map(|_| outcome(call(&upstream, &script)))).await;
    assert_eq!(outcomes, [Outcome::Exhausted; 300]);
    assert!((secs(120)..secs(125)).contains(&started.elapsed()), "{:?}", started.elapsed());
    assert!(script.count() < 300 + 50, "{} requests", script.count());
}

#[tokio::test(start_paused = true)]
async fn no_call_gives_up_in_a_hold_without_an_attempt() {
    #[retry(effect = "pure", upstream = upstream, max_retry_after = "2s")]
    async fn impatient(upstream: &Upstream, script: &Script) -> Result<(), Error> {
        script.request().await
    }
    let (upstream, script) = (Upstream::new("api"), down());
    hold_for(&upstream, Verdict::transient()).await;
    sleep(secs(100)).await;
    let results = join_all((0..50).map(|_| impatient(&upstream, &script))).await;
    assert!(results.into_iter().all(|result| matches!(result, Err(Error::Answer(_)))));
    assert!((50..55).contains(&script.count()), "{} requests", script.count());
}

#[tokio::test(start_paused = true)]
async fn time_limits_shorten_a_calls_patience() {
    let pure = || Retrier::new("ask", Effect::Pure);
    let policy = retry_runtime::Policy::new();
    let [deadline, retry_for, timeout] =
        [policy.deadline(secs(8)), policy.retry_for(secs(8)), policy.timeout(secs(2))];
    for policy in [deadline, retry_for, timeout] {
        let (upstream, script) = (Upstream::new("api"), down());
        hold_for(&upstream, Verdict::transient()).await;
        let started = Instant::now();
        assert!(
            pure().policy(&policy).upstream(&upstream).run(|_| script.request()).await.is_err()
        );
        assert!((secs(3)..=secs(12)).contains(&started.elapsed()), "{:?}", started.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn time_in_a_moving_line_costs_no_patience() {
    let upstream = Upstream::builder("api").rate(1, secs(1)).build();
    let failures = vec![Verdict::transient(); 10];
    let (ok, late) = (Script::ok(), Script::failing(failures));
    let (_, waited) = tokio::join!(
        biased;
        join_all((0..300).map(|_| call(&upstream, &ok))),
        join_all((0..10).map(|_| call(&upstream, &late))),
    );
    assert!(waited.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn a_hold_keeps_to_max_attempts_and_repeats_no_effect() {
    #[retry(effect = "pure", upstream = upstream, max_attempts = 2)]
    async fn twice(upstream: &Upstream, script: &Script) -> Result<(), Error> {
        script.request().await
    }
    #[retry(effect = "at_most_once", upstream = upstream)]
    async fn transfer(upstream: &Upstream, script: &Script) -> Result<(), Error> {
        script.request().await
    }
    let (upstream, scripts) = (Upstream::new("api"), [down(), down()]);
    hold_for(&upstream, Verdict::transient()).await;
    assert!(twice(&upstream, &scripts[0]).await.is_err());
    assert_eq!(outcome(transfer(&upstream, &scripts[1])).await, Outcome::MayHaveApplied);
    assert_eq!(scripts.map(|script| script.count()), [2, 1]);
}

#[tokio::test(start_paused = true)]
async fn one_acceptance_ends_a_hold() {
    let upstream = Upstream::new("api");
    hold_for(&upstream, Verdict::transient()).await;
    assert_eq!(upstream.waiting_for(), Some(WaitingFor::Recovery));
    call(&upstream, &Script::ok()).await.unwrap();
    let started = Instant::now();
    assert_eq!(calls(&upstream, &Script::ok(), 100).await, 100);
    assert_eq!((upstream.waiting_for(), started.elapsed()), (None, Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn a_callers_own_deadline_is_no_evidence_against_the_service() {
    #[retry(effect = "pure", upstream = upstream, deadline = "10ms")]
    async fn hasty(upstream: &Upstream, script: &Script) -> Result<(), Error> {
        script.request().await
    }
    for upstream in [Upstream::new("api"), Upstream::builder("api").breaker(3, secs(30)).build()] {
        let slow = Script::ok().taking(secs(1));
        for _ in 0..50 {
            assert!(hasty(&upstream, &slow).await.is_err());
        }
        let started = Instant::now();
        assert_eq!((calls(&upstream, &slow, 2).await, started.elapsed()), (2, secs(2)));
    }
}

#[tokio::test(start_paused = true)]
async fn no_wait_leaves_a_shared_clock_alone() {
    let upstream = Upstream::builder("api").rate(1, secs(10)).build();
    let (script, started) = (Script::ok(), Instant::now());
    call(&upstream, &script).await.unwrap();
    no_wait(call(&upstream, &Script::failing([hint(secs(60))]))).await.unwrap();
    call(&upstream, &script).await.unwrap();
    assert_eq!(script.times(started), [secs(0), secs(10)]);
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_timeouts_is_borne_for_as_long_as_a_plain_loop_lasts() {
    #[retry(effect = "pure", upstream = upstream, timeout = "1s")]
    async fn ask(upstream: &Upstream, back_at: Instant) -> Result<(), Error> {
        if Instant::now() < back_at { std::future::pending().await } else { Ok(()) }
    }
    let (upstream, back_at) = (Upstream::new("api"), Instant::now() + secs(6));
    assert!(join_all((0..30).map(|_| ask(&upstream, back_at))).await.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn calls_with_a_deadline_are_not_turned_away_once_a_burst_of_throttling_is_over() {
    #[retry(effect = "pure", upstream = upstream, deadline = "2s")]
    async fn ask(upstream: &Upstream, back_at: Instant) -> Result<(), Error> {
        sleep(millis(20)).await;
        if Instant::now() < back_at { Err(Error::Answer(Verdict::throttled())) } else { Ok(()) }
    }
    for seconds in [1, 10] {
        let (upstream, back_at) = (&Upstream::new("api"), Instant::now() + secs(seconds));
        let arrivals = (0..(seconds + 8) * 100).map(|at| async move {
            sleep(millis(at * 10)).await;
            ask(upstream, back_at).await.is_ok()
        });
        let served = join_all(arrivals).await;
        let lost = served[seconds as usize * 100..].iter().filter(|is_ok| !**is_ok).count();
        assert!(lost <= 5, "{lost} lost after {seconds} s");
    }
}

#[tokio::test(start_paused = true)]
async fn rare_throttling_adds_no_queue_to_calls_that_arrive_on_their_own_schedule() {
    for (gap, one_in, count) in
        [(200, 1000, 20_000), (200, 200, 12_000), (20, 100, 5000), (3000, 10, 1000)]
    {
        let upstream = &Upstream::new("api");
        let arrivals = (0..count).map(|at| async move {
            sleep(millis(at * gap)).await;
            let failures = vec![Verdict::throttled(); usize::from(at % one_in == 0)];
            let (script, started) = (Script::failing(failures).taking(millis(50)), Instant::now());
            call(upstream, &script).await.unwrap();
            started.elapsed()
        });
        let slowest = join_all(arrivals).await.into_iter().max();
        assert!(slowest < Some(secs(2)), "one in {one_in}: {slowest:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_inner_call_that_gives_up_does_not_keep_an_upstream_from_waiting() {
    #[retry(jitter = "none", effect = "pure")]
    async fn inner(back: Instant, script: &Script) -> Result<(), Error> {
        script
            .request()
            .await
            .or_else(|error| if Instant::now() < back { Err(error) } else { Ok(()) })
    }
    #[retry(effect = "pure", upstream = upstream)]
    async fn outer(upstream: &Upstream, back: Instant, script: &Script) -> Result<(), Error> {
        inner(back, script).await
    }
    let (upstream, script, back) = (Upstream::new("api"), down(), Instant::now() + secs(60));
    let results = join_all((0..100).map(|_| outer(&upstream, back, &script))).await;
    assert!(results.iter().all(Result::is_ok));
    assert!(script.count() < 100 * 5 + 100, "{} requests", script.count());
}
