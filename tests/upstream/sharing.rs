//! Processes that share a limit and nothing else. A mistake shows in few runs, so each test makes several.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use retry_runtime::{Upstream, Verdict, retry};
use tokio::time::{Instant, sleep};

use crate::{
    service::{Error, run_batch},
    support::*,
    trouble::batch,
    weather::{Client, Limit, Weather},
};

/// The longest time as a multiple of the ideal, and the most refusals a job.
async fn worst(weather: Weather, limit: Limit, processes: u32, runs: u64) -> (f64, f64) {
    let jobs = f64::from(weather.jobs);
    let ideal = (jobs - limit.burst) / limit.per_second;
    let (mut time, mut waste) = (0.0_f64, 0.0_f64);
    for seed in 0..runs {
        let weather = Weather { limit: Some(limit.clone()), seed, ..weather.clone() };
        let tally = weather.send(Client::Upstream, processes).await;
        assert_eq!(tally.lost, 0, "{weather:?}");
        (time, waste) =
            (time.max(tally.seconds / ideal), waste.max(f64::from(tally.wasted) / jobs));
    }
    (time, waste)
}

fn bucket(per_second: f64, refusal: Verdict) -> Limit {
    Limit { per_second, burst: per_second, refusal }
}

#[tokio::test(start_paused = true)]
async fn processes_that_wait_out_hints_do_not_take_each_other_for_noise() {
    let (time, waste) = worst(batch(100, 4000), bucket(50.0, hint(secs(1))), 4, 8).await;
    assert!(time < 1.3 && waste < 0.1, "{time}, {waste}");
}

#[tokio::test(start_paused = true)]
async fn a_slower_trial_that_others_spoil_shows_no_noise() {
    let (limit, latency) = (Some(bucket(50.0, hint(secs(1)))), millis(60));
    // In these runs, the others' searches fall in one process's trial.
    for seed in [3, 6, 17] {
        let weather = Weather {
            limit: limit.clone(),
            seed,
            latency,
            refusal_latency: millis(5),
            ..batch(64, 2000)
        };
        let tally = weather.send(Client::Upstream, 4).await;
        assert!(tally.lost == 0 && tally.wasted < 200, "{seed}: {tally:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn many_processes_do_not_starve_each_other() {
    let (time, waste) = worst(batch(160, 8000), bucket(50.0, Verdict::throttled()), 8, 4).await;
    assert!(time < 1.3 && waste < 0.12, "{time}, {waste}");
}

#[tokio::test(start_paused = true)]
async fn a_process_that_fell_behind_at_a_low_rate_catches_up() {
    let (time, waste) = worst(batch(32, 600), bucket(5.0, hint(secs(1))), 4, 30).await;
    assert!(time < 1.5 && waste < 0.5, "{time}, {waste}");
}

#[tokio::test(start_paused = true)]
async fn processes_share_a_limit_that_allows_no_burst() {
    let limit = Limit { burst: 1.0, ..bucket(20.0, Verdict::throttled()) };
    let (time, waste) = worst(batch(40, 2000), limit, 2, 8).await;
    assert!(time < 3.0 && waste < 0.6, "{time}, {waste}");
}

/// A quota of 200 in each ten seconds.
struct Window {
    started: Instant,
    /// The number of the present window, and the requests that it has accepted.
    used: Mutex<(u64, u32)>,
    refused: AtomicU32,
}

#[retry(effect = "pure", upstream = upstream)]
async fn windowed(upstream: &Upstream, window: &Window, latency: Duration) -> Result<(), Error> {
    let has_room = {
        let (number, used) =
            (window.started.elapsed().as_secs() / 10, &mut *window.used.lock().unwrap());
        *used = (number, if used.0 == number { used.1 + 1 } else { 1 });
        used.1 <= 200
    };
    window.refused.fetch_add((!has_room).into(), Relaxed);
    sleep(if has_room { latency } else { latency / 10 }).await;
    if has_room { Ok(()) } else { Err(Error::Answer(Verdict::throttled())) }
}

#[tokio::test(start_paused = true)]
async fn no_process_drains_each_window_before_the_others_can_ask() {
    for run in 0..3 {
        retry_runtime::__private::seed_jitter(run);
        let window = Arc::new(Window {
            started: Instant::now(),
            used: Mutex::default(),
            refused: AtomicU32::new(0),
        });
        let process = |number: u64| {
            let (upstream, window) = (Arc::new(Upstream::new("api")), Arc::clone(&window));
            run_batch(8, 500, move || {
                let (upstream, window) = (Arc::clone(&upstream), Arc::clone(&window));
                async move { windowed(&upstream, &window, millis(60 + 17 * run + 7 * number)).await }
            })
        };
        let lost = futures::future::join_all((0..8).map(process)).await;
        let took = window.started.elapsed();
        assert!(lost == [0; 8] && took < secs(230), "run {run}: {lost:?}, {took:?}");
        assert!(window.refused.load(Relaxed) < 1000, "run {run}: {:?}", window.refused);
    }
}

#[tokio::test(start_paused = true)]
async fn one_call_in_each_window_is_not_taken_for_the_limit_once_the_others_leave() {
    let upstream = Upstream::new("api");
    for _ in 0..4 {
        call(&upstream, &Script::failing([const { Verdict::throttled() }; 10])).await.unwrap();
    }
    let started = Instant::now();
    assert_eq!(calls(&upstream, &Script::ok().taking(millis(10)), 100).await, 100);
    assert!(started.elapsed() < secs(10), "{:?}", started.elapsed());
}
