//! Calls that arrive on their own schedule with a deadline, beside the same calls with no upstream.

use futures::future::join_all;
use retry_runtime::{Upstream, Verdict, retry};
use tokio::time::{Instant, sleep};

use crate::{deadlines::Traffic, service::Error, support::*, weather::Client};

fn traffic(limit: f64, arrivals: f64, seconds: f64) -> Traffic {
    Traffic {
        limit,
        burst: limit,
        throttles: true,
        arrivals,
        clump: 1,
        seconds,
        latency: millis(100),
        backlog: 0,
        noise: 0.0,
        seed: 0,
    }
}

fn unmarked(noise: f64, traffic: Traffic) -> Traffic {
    Traffic { throttles: false, noise, ..traffic }
}

/// Checks that as many calls are served as by a plain loop, within 2%, for fewer refusals.
async fn assert_keeps_up(traffic: Traffic) {
    let (mut served, mut refused) = ([0; 2], [0; 2]);
    for (seed, (side, client)) in
        itertools::iproduct!(0..3, [Client::Upstream, Client::Plain].into_iter().enumerate())
    {
        let run = Traffic { seed, ..traffic }.send(client).await;
        (served[side], refused[side]) = (served[side] + run.in_time, refused[side] + run.refused);
    }
    assert!(served[0] * 100 >= served[1] * 98, "{traffic:?}: served {served:?}");
    let is_overload = traffic.arrivals > traffic.limit;
    assert!(!is_overload || refused[0] * 3 < refused[1] * 2, "{traffic:?}: refused {refused:?}");
}

#[tokio::test(start_paused = true)]
async fn calls_are_served_up_to_the_limit() {
    let traffic = Traffic { latency: millis(700), ..traffic(30.0, 60.0, 100.0) };
    let served = traffic.send(Client::Upstream).await;
    assert!(served.in_time >= 2700 && served.refused < served.calls / 20, "{served:?}");

    let served = Traffic { arrivals: 3.0, backlog: 8000, ..traffic }.send(Client::Upstream).await;
    assert!(served.calls - served.in_time <= 3 && served.jobs_done > 2400, "{served:?}");

    let served = unmarked(0.0, self::traffic(10.0, 20.0, 300.0)).send(Client::Upstream).await;
    assert!(served.refused < served.calls / 5, "{served:?}");
}

#[tokio::test(start_paused = true)]
async fn a_trial_turns_away_no_call_that_would_be_served() {
    assert_keeps_up(traffic(3.0, 2.1, 700.0)).await;
    assert_keeps_up(traffic(1.0, 0.3, 3000.0)).await;
    assert_keeps_up(unmarked(0.0, traffic(1.0, 0.9, 1000.0))).await;
}

#[tokio::test(start_paused = true)]
async fn noise_that_looks_like_the_limit_does_not_keep_calls_under_it() {
    for (limit, load, noise) in
        [(1.0, 0.9, 0.3), (1.0, 2.0, 0.1), (3.0, 2.0, 0.3), (30.0, 2.0, 0.1)]
    {
        assert_keeps_up(unmarked(noise, traffic(limit, limit * load, 900.0 / limit))).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_clump_of_calls_gets_the_turns_that_went_unused_before_it() {
    assert_keeps_up(Traffic { burst: 60.0, clump: 15, ..traffic(3.0, 3.0, 700.0) }).await;
}

#[retry(deadline = "1s", effect = "pure", upstream = upstream)]
async fn urgent(upstream: &Upstream, script: &Script) -> Result<(), Error> {
    script.request().await
}

/// When the requests go out of a clump of calls that comes after throttling and a quiet spell.
async fn clump_after_a_rest(upstream: Upstream) -> Vec<std::time::Duration> {
    let refusals = Script::failing([const { Verdict::throttled() }; 9]);
    assert_eq!(calls(&upstream, &refusals, 2).await, 2);
    let refusal =
        Script::failing([Verdict::throttled(), Verdict::throttled(), Verdict::throttled()]);
    assert_eq!(calls(&upstream, &refusal, 2).await, 2);
    sleep(secs(40)).await;
    let (script, started) = (Script::ok(), Instant::now());
    join_all((0..30).map(|_| urgent(&upstream, &script))).await;
    script.times(started)
}

#[tokio::test(start_paused = true)]
async fn a_known_rate_saves_no_turns() {
    assert_eq!(clump_after_a_rest(Upstream::new("api")).await.len(), 30);

    let times = clump_after_a_rest(Upstream::builder("api").rate(5, secs(1)).build()).await;
    assert!(times.windows(2).all(|pair| pair[1] - pair[0] >= millis(200)), "{times:?}");
    assert!(!times.is_empty());
}

#[tokio::test(start_paused = true)]
async fn known_rates_hold_for_the_last_attempts_of_calls_in_an_outage() {
    let builder = || Upstream::builder("api");
    for upstream in [builder().rate(5, secs(1)).build(), builder().cost_rate(5, secs(1)).build()] {
        let (script, started) = (Script::always(Verdict::transient()), Instant::now());
        let hurried = join_all((0..200).map(async |number| {
            sleep(millis(50 * number)).await;
            urgent(&upstream, &script).await
        }));
        tokio::join!(hurried, join_all((0..50).map(|_| call(&upstream, &script))));
        let times = script.times(started);
        assert!(times.windows(2).all(|pair| pair[1] - pair[0] >= millis(195)), "{times:?}");
        // The calls that had not probed still had their attempts.
        assert!(times.iter().filter(|at| **at >= secs(120)).count() >= 15, "{times:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_clump_that_follows_a_lull_is_tried_whatever_the_pace() {
    let traffic = Traffic { clump: 40, latency: millis(300), ..traffic(1e6, 4.0, 300.0) };
    assert_keeps_up(unmarked(0.5, traffic)).await;
    assert_keeps_up(Traffic { limit: 10.0, burst: 40.0, latency: millis(900), ..traffic }).await;
}
