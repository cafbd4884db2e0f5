use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use retry_runtime::{Outcome, Upstream, Verdict, retry, testing::no_wait};
use tokio::time::{Instant, sleep};

use crate::{
    service::{Error, Limit, Service, Shape, ideal_time, run_batch},
    support::*,
};

#[retry(effect = "pure", upstream = upstream)]
async fn job(upstream: Arc<Upstream>, service: Arc<Service>) -> Result<(), Error> {
    service.request().await
}

const BUCKET: Limit = Limit {
    shape: Shape::Bucket,
    per_second: 20,
    latency: millis(200),
    refusal_latency: millis(10),
    hints: false,
};

/// Asserts that a batch of 200 s loses nothing and keeps near the ideal. Returns the refusals.
async fn refusals(upstream: Upstream, limit: Limit, workers: u32) -> u32 {
    let jobs = limit.per_second * 200;
    let ideal = ideal_time(limit, workers, jobs).await;
    let (upstream, service, started) = (Arc::new(upstream), Service::new(limit), Instant::now());
    let target = Arc::clone(&service);
    let lost =
        run_batch(workers, jobs, move || job(Arc::clone(&upstream), Arc::clone(&target))).await;
    let time = started.elapsed().div_duration_f64(ideal);
    assert!(lost == 0 && time <= 1.15, "{limit:?}: lost {lost}, took {time:.2} of the ideal");
    service.refused()
}

#[tokio::test(start_paused = true)]
async fn a_batch_finishes_at_the_limit_whatever_its_shape() {
    for shape in [Shape::Bucket, Shape::Window, Shape::Shifting] {
        for hints in [false, true] {
            let refused =
                refusals(Upstream::new("api"), Limit { shape, hints, ..BUCKET }, 100).await;
            assert!(refused < 200, "{shape:?}, hints {hints}: {refused} refused");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn slow_refusals_cut_the_pace_once_a_round() {
    let limit = Limit { latency: secs(2), refusal_latency: secs(2), ..BUCKET };
    assert!(refusals(Upstream::new("api"), limit, 200).await < 600);
}

#[tokio::test(start_paused = true)]
async fn one_request_finds_the_end_of_a_counted_window() {
    let limit = Limit {
        shape: Shape::Window,
        latency: secs(1),
        refusal_latency: secs(1),
        hints: true,
        ..BUCKET
    };
    // Only the first of three closures catches every worker.
    assert!(refusals(Upstream::new("api"), limit, 200).await < 210);
}

#[tokio::test(start_paused = true)]
async fn a_known_rate_is_never_refused() {
    let upstream = Upstream::builder("api").rate(20, secs(1)).build();
    assert_eq!(refusals(upstream, BUCKET, 100).await, 0);
}

#[tokio::test(start_paused = true)]
async fn gaps_shorter_than_the_timer_keep_their_rate() {
    let (upstream, script) = (Upstream::builder("api").rate(5000, secs(1)).build(), Script::ok());
    let started = Instant::now();
    assert_eq!(calls(&upstream, &script, 5000).await, 5000);
    assert!((millis(999)..=millis(1002)).contains(&started.elapsed()), "{:?}", started.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_known_rate_stays_a_ceiling_after_throttling() {
    let upstream = Upstream::builder("api").rate(10, secs(1)).build();
    let (script, started) = (Script::failing(vec![Verdict::throttled(); 8]), Instant::now());
    join_all((0..1000).map(|_| call(&upstream, &script))).await;
    let gaps: Vec<_> = script.times(started).windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(gaps[10] > millis(120) && gaps.iter().all(|gap| *gap >= millis(100)), "{gaps:?}");
    assert_eq!(gaps.last(), Some(&millis(100)));
}

#[tokio::test(start_paused = true)]
async fn one_refusal_costs_a_lone_caller_little_and_is_then_forgotten() {
    let upstream = Upstream::new("api");
    let (script, started) =
        (Script::failing([Verdict::throttled()]).taking(millis(20)), Instant::now());
    assert_eq!(calls(&upstream, &script, 500).await, 500);
    assert!(started.elapsed() < secs(12), "{:?}", started.elapsed());

    sleep(secs(61)).await;
    let (script, started) = (Script::ok(), Instant::now());
    join_all((0..500).map(|_| call(&upstream, &script))).await;
    assert_eq!(started.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn throttled_retries_spend_no_count_unless_retries_are_off() {
    let script = Script::failing(vec![Verdict::throttled(); 10]);
    assert!(call(&Upstream::new("api"), &script).await.is_ok());

    let script = Script::always(Verdict::throttled());
    assert!(call_once(&Upstream::new("api"), &script).await.is_err());
    assert_eq!(script.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_throttled_effect_that_may_have_applied_is_not_repeated() {
    #[retry(effect = "at_most_once", upstream = upstream)]
    async fn transfer(upstream: &Upstream, script: &Script) -> Result<(), Error> {
        script.request().await
    }
    let script = Script::failing([Verdict::throttled().not_applied(), Verdict::throttled()]);
    assert_eq!(outcome(transfer(&Upstream::new("bank"), &script)).await, Outcome::MayHaveApplied);
    assert_eq!(script.count(), 2);
}

#[tokio::test(start_paused = true)]
async fn calls_give_up_when_nothing_is_accepted_and_later_ones_start_afresh() {
    for refusal in [Verdict::throttled(), hint(secs(1))] {
        let upstream = Upstream::new("api");
        let (script, started) = (Script::always(refusal).taking(millis(50)), Instant::now());
        let outcomes = join_all((0..20).map(|_| outcome(call(&upstream, &script)))).await;
        assert!(outcomes.iter().all(|outcome| *outcome == Outcome::Exhausted), "{outcomes:?}");
        assert!((secs(120)..secs(135)).contains(&started.elapsed()), "{:?}", started.elapsed());
        assert!(script.count() < 70, "{} requests", script.count());

        sleep(secs(15)).await;
        let (script, started) = (Script::ok().taking(secs(1)), Instant::now());
        assert!(
            join_all((0..20).map(|_| call(&upstream, &script))).await.iter().all(Result::is_ok)
        );
        assert!(started.elapsed() < secs(15), "{:?}", started.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn calls_give_up_however_far_apart_the_refusals_are() {
    let slow_rate = Upstream::builder("api").rate(1, secs(100)).build();
    for (upstream, latency) in [(Upstream::new("api"), secs(90)), (slow_rate, secs(1))] {
        let script = Script::always(Verdict::throttled()).taking(latency);
        let ended = tokio::time::timeout(secs(600), outcome(call(&upstream, &script))).await;
        assert_eq!(ended, Ok(Outcome::Exhausted));
    }
}

#[tokio::test(start_paused = true)]
async fn slow_answers_are_not_taken_for_starvation() {
    #[retry(effect = "pure", upstream = upstream, max_retry_after = "5s")]
    async fn impatient(upstream: &Upstream, service: &Service) -> Result<(), Error> {
        service.request().await
    }
    let (upstream, service) =
        (Upstream::new("api"), Service::new(Limit { per_second: 2, latency: secs(60), ..BUCKET }));
    assert!(
        join_all((0..100).map(|_| impatient(&upstream, &service))).await.iter().all(Result::is_ok)
    );
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_always_throttled_ends_and_spares_the_others() {
    for refusal in [Verdict::throttled(), hint(secs(2))] {
        let upstream = Upstream::new("api");
        let (too_large, others) = (Script::always(refusal), Script::ok().taking(millis(100)));
        let started = Instant::now();
        let ended = tokio::select! {
            ended = outcome(call(&upstream, &too_large)) => ended,
            _ = join_all((0..4).map(|_| calls(&upstream, &others, 3000))) => panic!("it never ended"),
        };
        assert_eq!(ended, Outcome::Exhausted);
        assert!(started.elapsed() >= secs(120), "{:?}", started.elapsed());
        assert!(too_large.count() < 30, "{:?}", too_large.times(started));
        assert!(
            others.count() as f64 > started.elapsed().as_secs_f64() * 25.0,
            "{} others",
            others.count()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn no_wait_skips_the_pace_and_still_gives_up() {
    let (upstream, started) = (Upstream::new("api"), Instant::now());
    assert!(
        no_wait(call(&upstream, &Script::failing([hint(secs(30)), hint(secs(30))]))).await.is_ok()
    );
    let script = Script::always(Verdict::throttled());
    assert_eq!(outcome(no_wait(call(&upstream, &script))).await, Outcome::Exhausted);
    assert_eq!(started.elapsed(), Duration::ZERO);
}

#[test]
#[should_panic = "an upstream's rate needs at least one request"]
fn a_rate_of_zero_is_refused() {
    let _ = Upstream::builder("api").rate(0, secs(1));
}

#[tokio::test(start_paused = true)]
async fn a_run_of_refusals_is_not_taken_for_a_measure_of_the_limit() {
    let upstream = Upstream::new("api");
    call(&upstream, &Script::failing(vec![Verdict::throttled(); 5])).await.unwrap();
    let (script, started) = (Script::ok(), Instant::now());
    join_all((0..200).map(|_| call(&upstream, &script))).await;
    assert!(started.elapsed() < secs(5), "{:?}", started.elapsed());
}

#[tokio::test(start_paused = true)]
async fn the_opening_of_a_counted_window_is_not_missed_for_long() {
    let service = Service::new(Limit { shape: Shape::Window, ..BUCKET });
    let (upstream, target) = (Arc::new(Upstream::new("api")), Arc::clone(&service));
    run_batch(100, 20 * 60 * 7, move || job(Arc::clone(&upstream), Arc::clone(&target))).await;
    // It takes two closures to count a window.
    for minute in service.seconds().chunks(60).skip(2) {
        let idle = minute.iter().take_while(|second| second.sent == second.refused).count();
        let refused: u32 = minute.iter().map(|second| second.refused).sum();
        assert!(idle <= 2 && refused < 20, "{idle} s idle, {refused} refused");
    }
}
