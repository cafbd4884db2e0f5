use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{future::join_all, poll};
use retry_runtime::{Interrupted, Upstream, Verdict, observe, retry, testing::no_wait};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    service::{Error, run_batch},
    support::*,
};

const fn one_a_second() -> Upstream {
    Upstream::builder("api").rate(1, secs(1)).build()
}

#[tokio::test(start_paused = true)]
async fn callers_are_served_in_order_of_arrival() {
    let (upstream, started) = (&one_a_second(), Instant::now());
    // Polled last to first, so that the order cannot come from the executor.
    let served = join_all((0..20).rev().map(|arrival| async move {
        sleep(millis(arrival * 300)).await;
        call(upstream, &Script::ok()).await.unwrap();
        (arrival, started.elapsed())
    }));
    assert!(served.await.iter().all(|(arrival, time)| *time == secs(*arrival)));
}

#[tokio::test(start_paused = true)]
async fn callers_who_leave_cost_the_others_no_turn() {
    #[retry(effect = "pure", upstream = upstream, retry_for = "1500ms", cancel = token)]
    async fn limited(upstream: &Upstream, token: &CancellationToken) -> Result<(), Error> {
        Ok(())
    }
    let (upstream, script, started) = (one_a_second(), Script::ok(), Instant::now());
    let (cancelled, kept) = (CancellationToken::new(), CancellationToken::new());
    let (_, dropped, cancelled, _, late, _, ()) = tokio::join!(
        biased;
        call(&upstream, &script),
        timeout(millis(500), call(&upstream, &script)),
        limited(&upstream, &cancelled),
        call(&upstream, &script),
        limited(&upstream, &kept),
        call(&upstream, &script),
        async {
            sleep(millis(700)).await;
            cancelled.cancel();
        },
    );
    assert!(dropped.is_err());
    assert_eq!(interruption(cancelled), Some(Interrupted::Cancelled));
    assert_eq!(interruption(late), Some(Interrupted::Deadline));
    assert_eq!(script.times(started), [secs(0), secs(1), secs(2)]);
}

#[tokio::test(start_paused = true)]
async fn a_turn_beyond_the_deadline_ends_the_call_at_once() {
    let (upstream, started) = (Upstream::builder("api").rate(1, secs(30)).build(), Instant::now());
    call(&upstream, &Script::ok()).await.unwrap();
    assert_eq!(
        interruption(with_deadline(&upstream, &Script::ok()).await),
        Some(Interrupted::Deadline)
    );
    assert_eq!(started.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_is_not_being_polled_is_passed() {
    let (upstream, script) = (one_a_second(), Script::ok());
    call(&upstream, &script).await.unwrap();
    let mut neglected = pin!(join_all((0..3).map(|_| call(&upstream, &script))));
    assert!(poll!(&mut neglected).is_pending());

    assert_eq!(timeout(secs(8), calls(&upstream, &script, 3)).await, Ok(3));
    assert!(neglected.await.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn waiting_callers_wake_only_a_few_times_each() {
    const CALLERS: u32 = 20_000;
    let shared = Arc::new((Upstream::builder("api").rate(10, secs(1)).build(), AtomicU32::new(0)));
    let counted = Arc::clone(&shared);
    let job = move || {
        let counted = Arc::clone(&counted);
        async move {
            let script = Script::ok();
            let mut call = pin!(call(&counted.0, &script));
            std::future::poll_fn(|cx| {
                counted.1.fetch_add(1, Relaxed);
                call.as_mut().poll(cx)
            })
            .await
        }
    };
    assert_eq!(run_batch(CALLERS, CALLERS, job).await, 0);
    assert!(shared.1.load(Relaxed) <= CALLERS * 4, "{} polls", shared.1.load(Relaxed));
}

#[retry(effect = "pure", upstream = upstream)]
fn blocking(upstream: &Upstream, script: &Script) -> Result<(), Error> {
    script.answer()
}

#[test]
fn blocking_callers_share_a_line() {
    let upstream = Upstream::builder("api").rate(1, millis(150)).build();
    let (script, started) = (Script::ok(), Instant::now());
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| blocking(&upstream, &script).unwrap());
        }
    });
    let times = script.times(started);
    assert!(times.len() == 3 && times[2] >= millis(300), "{times:?}");
}

#[tokio::test]
async fn a_blocking_caller_passes_an_async_one_on_its_own_thread() {
    let (upstream, script) = (Upstream::builder("api").rate(20, secs(1)).build(), Script::ok());
    call(&upstream, &script).await.unwrap();
    let mut waiting = pin!(call(&upstream, &script));
    let is_waiting = poll!(&mut waiting).is_pending();
    assert!(blocking(&upstream, &script).is_ok());
    assert!(!is_waiting || waiting.await.is_ok());
}

#[test]
fn a_static_outlives_runtimes_whose_clocks_disagree() {
    static API: Upstream = Upstream::new("api");
    for head_start in [secs(86_400), secs(0), secs(3600), secs(0)] {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
            sleep(head_start).await;
            let script = Script::failing([hint(secs(5)), Verdict::throttled()]);
            assert_eq!(timeout(secs(30), calls(&API, &script, 5)).await, Ok(5));
        });
    }
}

#[retry(effect = "pure", upstream = upstream, deadline = "5s")]
async fn with_deadline(upstream: &Upstream, script: &Script) -> Result<(), Error> {
    script.request().await
}

#[retry(effect = "pure", upstream = upstream, retry_for = "8s")]
async fn with_retry_for(upstream: &Upstream, script: &Script) -> Result<(), Error> {
    script.request().await
}

#[tokio::test(start_paused = true)]
async fn a_call_with_a_deadline_goes_first_and_leaves_the_others_a_tenth() {
    let (upstream, started) = (Upstream::builder("api").rate(10, secs(1)).build(), Instant::now());
    let (patient, urgent) = (Script::ok(), Script::ok());
    tokio::join!(
        biased;
        join_all((0..100).map(|_| calls(&upstream, &patient, 1))),
        join_all((0..40).map(|_| async { with_deadline(&upstream, &urgent).await.unwrap() })),
    );
    assert_eq!(urgent.times(started)[0], millis(100));
    assert_eq!(patient.times(started)[..4], [secs(0), secs(1), secs(2), secs(3)]);
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_may_be_answered_in_time_ends_no_call() {
    let upstream = Upstream::new("api");
    let script = Script::failing(vec![Verdict::throttled(); 4]).taking(secs(6));
    for _ in 0..4 {
        let _ = call_once(&upstream, &script).await;
    }
    sleep(secs(15)).await;
    let (probe, ok) = (Script::ok().taking(millis(100)), Script::ok());
    let (_, behind) = tokio::join!(biased; call(&upstream, &probe), with_deadline(&upstream, &ok));
    assert!(behind.is_ok(), "{behind:?}");
}

#[tokio::test(start_paused = true)]
async fn no_wait_counts_hints_against_time_limits_as_waiting_does() {
    let busy = Verdict::transient().with_retry_after(secs(3));
    for failure in [hint(secs(3)), busy] {
        let [waited, skipped] = [(); 2].map(|()| Script::always(failure.clone()));
        let _ = with_retry_for(&Upstream::new("api"), &waited).await;
        let (_, records) = observe(no_wait(with_retry_for(&Upstream::new("api"), &skipped))).await;
        assert_eq!(skipped.count(), waited.count(), "{failure:?}");
        assert!(records[0].failures()[0].waited() >= failure.retry_after().unwrap_or_default());
    }
}

#[tokio::test(start_paused = true)]
async fn order_of_arrival_returns_after_a_search_that_a_stated_limit_ends() {
    let builder = Upstream::builder("api");
    for upstream in [builder.rate(5, secs(1)).build(), builder.cost_rate(5, secs(1)).build()] {
        let refusing = Script::always(Verdict::throttled());
        for _ in 0..7 {
            assert!(call_once(&upstream, &refusing).await.is_err());
        }
        let ok = Script::ok();
        calls(&upstream, &ok, 200).await;
        let served =
            join_all((0..10).map(|_| async { (calls(&upstream, &ok, 1).await, Instant::now()) }));
        assert!(served.await.is_sorted());
    }
}
