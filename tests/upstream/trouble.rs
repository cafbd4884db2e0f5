//! Whole batches in each kind of weather, beside the same batch with no upstream.

use std::ops::Range;

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use retry_runtime::Verdict;
use tokio::time::timeout;

use crate::{
    support::*,
    weather::{Client, Limit, Tally, Weather},
};

pub fn batch(workers: u32, jobs: u32) -> Weather {
    let (latency, refusal_latency) = (millis(150), millis(15));
    Weather { workers, jobs, latency, refusal_latency, seed: 77, ..Weather::default() }
}

/// What an upstream makes of the weather, and its time as a multiple of the other client's.
pub async fn beside(other: Client, weather: &Weather) -> (Tally, f64) {
    let ours = weather.send(Client::Upstream, 1).await;
    (ours, ours.seconds / weather.send(other, 1).await.seconds)
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_up_to_a_minute_loses_nothing() {
    for (workers, jobs, seconds) in [(4, 300, 60.0), (30, 3000, 1.0), (300, 9000, 17.0)] {
        let weather = Weather { outage: 3.0..3.0 + seconds, ..batch(workers, jobs) };
        let (tally, time) = beside(Client::Ideal, &weather).await;
        assert!(tally.lost == 0 && time <= 1.15, "{workers} workers: {tally:?}, {time}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_outage_costs_each_worker_one_job_for_each_spell_of_patience() {
    let tally = Weather { outage: 2.0..502.0, ..batch(20, 2000) }.send(Client::Upstream, 1).await;
    assert!((60..=20 * 4 + 12).contains(&tally.lost), "{tally:?}");
}

#[tokio::test(start_paused = true)]
async fn outages_that_keep_coming_are_not_taken_for_a_limit() {
    for (up, down) in [(8.0, 3.0), (3.0, 15.0)] {
        let weather = Weather { outage: up..up + down, period: Some(up + down), ..batch(30, 6000) };
        let (tally, time) = beside(Client::Ideal, &weather).await;
        assert!(tally.lost == 0 && time <= 1.7, "{up} s up: {tally:?}, {time}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_low_token_limit_is_not_taken_for_noise() {
    let limit = Some(Limit { per_second: 300.0, burst: 12_000.0, refusal: Verdict::throttled() });
    for seed in 0..3 {
        let weather = Weather { limit: limit.clone(), spread: Some(50.0), seed, ..batch(40, 1500) };
        let (tally, time) = beside(Client::Ideal, &weather).await;
        assert!(tally.lost == 0 && time <= 1.1 && tally.wasted < 250, "{tally:?}, {time}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_limit_is_found_whatever_it_answers() {
    for (refusal, workers) in [(Verdict::transient(), 150), (Verdict::transient(), 12)] {
        let limit = Some(Limit { per_second: 40.0, burst: 40.0, refusal });
        let (tally, time) = beside(Client::Ideal, &Weather { limit, ..batch(workers, 5000) }).await;
        assert!(tally.lost == 0 && time <= 1.15 && tally.wasted < 500, "{tally:?}, {time}");
    }
}

#[tokio::test(start_paused = true)]
async fn noise_does_not_sink_the_pace_under_a_limit() {
    // With no burst a volley is always refused, and says nothing.
    for (burst, share, most) in [(1.0, 0.1, 4.0), (1.0, 0.3, 4.0), (20.0, 0.1, 2.0)] {
        let limit = Some(Limit { per_second: 20.0, burst, refusal: Verdict::throttled() });
        let noise = Some((share, Verdict::throttled()));
        for seed in 0..4 {
            let weather =
                Weather { limit: limit.clone(), noise: noise.clone(), seed, ..batch(30, 2000) };
            let (tally, time) = beside(Client::Ideal, &weather).await;
            assert!(time <= most, "{weather:?}: {tally:?}, {time}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_line_is_not_freed_at_once_when_noise_is_found_under_a_pace() {
    let limit = Some(Limit { per_second: 10.0, burst: 10.0, refusal: Verdict::throttled() });
    let noise = Some((0.15, Verdict::throttled()));
    for seed in 0..4 {
        let weather =
            Weather { limit: limit.clone(), noise: noise.clone(), seed, ..batch(500, 1000) };
        let tally = weather.send(Client::Upstream, 1).await;
        assert!(tally.lost == 0 && tally.wasted < 1100, "{tally:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_whose_turns_are_all_refused_changes_its_place() {
    // At twice one of these limits, every other turn is refused.
    for (per_second, workers) in itertools::iproduct!([0.025, 0.05, 0.3], [2, 4]) {
        let limit = Some(Limit { per_second, burst: 1.0, refusal: Verdict::throttled() });
        let weather = Weather { limit, ..batch(workers, 100) };
        assert_eq!(weather.send(Client::Upstream, 1).await.lost, 0, "{weather:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn failures_at_random_hold_no_one_back() {
    for noise in [
        (0.25, Verdict::transient()),
        (0.1, Verdict::throttled()),
        (0.01, hint(secs(1))),
        (0.05, hint(secs(10))),
    ] {
        let weather = Weather { noise: Some(noise), ..batch(15, 6000) };
        let (tally, time) = beside(Client::Plain, &weather).await;
        assert!(tally.lost <= 2 && time <= 1.1, "{weather:?}: {tally:?}, {time}");
    }
}

#[tokio::test(start_paused = true)]
async fn bad_jobs_lose_only_themselves() {
    for failure in [Verdict::throttled(), Verdict::transient(), hint(secs(86_400))] {
        for (workers, jobs) in [(1, 100..101), (1, 100..112), (10, 100..104), (60, 100..130)] {
            let weather = Weather { bad: Some((jobs, 1, failure.clone())), ..batch(workers, 600) };
            assert_eq!(weather.send(Client::Upstream, 1).await.lost, 0, "{weather:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_hint_that_its_own_call_will_not_wait_for_holds_no_one() {
    let weather = Weather { bad: Some((50..62, 1, hint(secs(86_400)))), ..batch(1, 100) };
    let tally = weather.send(Client::Upstream, 1).await;
    assert!(tally.lost == 0 && tally.seconds < 60.0, "{tally:?}");
}

#[tokio::test(start_paused = true)]
async fn untried_bad_jobs_do_not_take_every_probe() {
    let limit = Some(Limit { per_second: 20.0, burst: 20.0, refusal: Verdict::throttled() });
    let weather = Weather { limit, bad: Some((60..80, 1, hint(secs(15)))), ..batch(60, 80) };
    let tally = weather.send(Client::Upstream, 1).await;
    assert_eq!(tally.lost, 0, "{tally:?}");
}

#[tokio::test(start_paused = true)]
async fn a_good_job_outlives_bad_ones_that_look_like_an_outage() {
    for weather in [3798, 9563, 20_869].map(draw) {
        let tally = weather.send(Client::Upstream, 1).await;
        assert!(tally.lost <= 5, "{tally:?}: {weather:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn hints_that_are_too_long_to_wait_for_do_not_sink_the_pace() {
    let tally = draw(4225).send(Client::Upstream, 1).await;
    assert!(tally.lost == 0 && tally.seconds < 300.0, "{tally:?}");
}

#[tokio::test(start_paused = true)]
async fn outages_that_look_like_the_limit_leave_its_pace_as_it_was() {
    let limit = Some(Limit { per_second: 50.0, burst: 50.0, refusal: Verdict::transient() });
    let weather = Weather { limit, outage: 15.0..18.0, period: Some(18.0), ..batch(100, 8000) };
    let (tally, time) = beside(Client::Ideal, &weather).await;
    assert!(tally.lost == 0 && time <= 1.15, "{tally:?}, {time}");
}

#[tokio::test(start_paused = true)]
async fn prompts_that_exceed_the_whole_limit_do_not_sink_the_pace() {
    // One prompt in forty costs more than the bucket holds, and cannot succeed.
    let limit = Some(Limit { per_second: 4500.0, burst: 4500.0, refusal: Verdict::throttled() });
    for seed in 0..3 {
        let weather = Weather { limit: limit.clone(), spread: Some(50.0), seed, ..batch(50, 1500) };
        let oversize = (0..1500).filter(|job| weather.cost(*job) > 4500.0).count();
        let tally = weather.send(Client::Upstream, 1).await;
        assert!(tally.lost as usize <= oversize && tally.seconds < 2500.0, "{tally:?}, {oversize}");
    }
}

#[tokio::test(start_paused = true)]
async fn costs_keep_large_prompts_under_a_token_limit() {
    let limit =
        Some(Limit { per_second: 20_000.0, burst: 30_000.0, refusal: Verdict::throttled() });
    let weather = Weather { limit, spread: Some(50.0), ..batch(40, 3000) };
    let (tally, time) = beside(Client::Ideal, &weather).await;
    assert!(tally.lost == 0 && time <= 1.1 && tally.wasted <= 40 + 180, "{tally:?}, {time}");
}

fn draw(seed: u64) -> Weather {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let failure = |rng: &mut SmallRng| match rng.random_range(0..4) {
        0 => Verdict::transient(),
        1 => Verdict::throttled(),
        2 => hint(secs(rng.random_range(1..30))),
        _ => Verdict::transient().with_retry_after(secs(rng.random_range(1..5))),
    };
    let spread = |rng: &mut SmallRng, range: Range<f64>| {
        rng.random_range(range.start.ln()..range.end.ln()).exp()
    };
    let latency = spread(rng, 10.0..5000.0);
    let outage = if rng.random() { spread(rng, 0.5..900.0) } else { 0.0 };
    // One that outlasts a call's patience must meet both clients, and not only the one that finishes later.
    let start = if outage < 100.0 { rng.random_range(0.0..10.0) } else { 0.0 };
    let (per_second, first) = (spread(rng, 0.2..300.0), rng.random_range(0..300));
    Weather {
        workers: spread(rng, 1.0..300.0) as u32,
        jobs: 400,
        latency: millis(latency as u64),
        refusal_latency: millis(spread(rng, 1.0..latency) as u64),
        outage: start..start + outage,
        limit: rng.random::<bool>().then(|| Limit {
            per_second,
            burst: (per_second * spread(rng, 0.1..60.0)).max(1.0),
            refusal: failure(rng),
        }),
        noise: rng.random::<bool>().then(|| (spread(rng, 0.005..0.5), failure(rng))),
        bad: rng.random::<bool>().then(|| {
            let failure = if rng.random_bool(0.2) { hint(secs(86_400)) } else { failure(rng) };
            (first..first + spread(rng, 1.0..100.0) as u32, rng.random_range(1..4), failure)
        }),
        period: None,
        spread: None,
        seed,
    }
}

async fn check(seeds: Range<u64>) {
    let (mut lost, mut worse) = ([0; 2], Vec::new());
    for weather in seeds.map(draw) {
        let ours = timeout(secs(86_400), weather.send(Client::Upstream, 1)).await;
        let ours = ours.unwrap_or_else(|_| panic!("a call never ended: {weather:?}")).lost;
        let plain = weather.send(Client::Plain, 1).await.lost;
        // Three standard deviations of the difference of two counts.
        if f64::from(ours) > f64::from(plain) + 3.0 * f64::from(ours + plain).sqrt() {
            worse.push(format!("{ours} against {plain}: {weather:?}"));
        }
        lost = [lost[0] + ours, lost[1] + plain];
    }
    assert!(worse.is_empty(), "{}", worse.join("\n"));
    assert!(lost[0] * 2 < lost[1], "{lost:?}");
}

#[tokio::test(start_paused = true)]
async fn in_random_weather_every_call_ends_and_no_more_are_lost_than_with_no_upstream() {
    check(0..150).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes about two minutes"]
async fn in_much_more_random_weather() {
    check(4000..10_000).await;
}
