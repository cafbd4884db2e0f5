use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::join_all, poll, stream::FuturesOrdered};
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
    #[retry(effect = "pure", upstream = upstream, deadline = "1500ms", cancel = token)]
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
    let (upstream, started) = (Upstream::new("api"), Instant::now());
    let _ = call_once(&upstream, &Script::always(hint(secs(30)))).await;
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
fn blocking_callers_share_a_hint() {
    let (upstream, started) = (Upstream::new("api"), Instant::now());
    let script = Script::failing([hint(millis(300))]);
    std::thread::scope(|scope| {
        scope.spawn(|| blocking(&upstream, &script).unwrap());
        // Another call has to wait as soon as the hint has arrived.
        while call_once(&upstream, &Script::ok()).now_or_never().is_some() {
            std::thread::yield_now();
        }
        scope.spawn(|| blocking(&upstream, &script).unwrap());
    });
    let times = script.times(started);
    assert!(times.len() == 3 && times[1] >= times[0] + millis(300), "{times:?}");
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
async fn a_later_hint_ends_at_once_the_waiting_calls_that_it_makes_too_late() {
    for (wait, are_late) in [(secs(30), true), (secs(2), false)] {
        let (upstream, ok, started) = (one_a_second(), Script::ok(), Instant::now());
        let hinted = Script::failing([hint(wait)]).taking(millis(100));
        let (_, patient, (first, second, ended)) = tokio::join!(
            biased;
            call_once(&upstream, &hinted),
            call(&upstream, &ok),
            async {
                // Each has a waker of its own, so the others cannot wake it by chance.
                let (first, second) = (with_deadline(&upstream, &ok), with_retry_for(&upstream, &ok));
                let calls: FuturesOrdered<_> = [first.left_future(), second.right_future()].into_iter().collect();
                let mut ends: Vec<_> = calls.map(interruption).collect().await;
                (ends.remove(0), ends.remove(0), started.elapsed())
            },
        );
        assert!(patient.is_ok());
        assert_eq!([first, second], [are_late.then_some(Interrupted::Deadline); 2]);
        assert_eq!(ended == millis(100), are_late, "{ended:?}");
    }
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
async fn no_wait_makes_the_same_attempts_as_waiting_does() {
    let busy = Verdict::transient().with_retry_after(secs(3));
    for failure in [hint(secs(3)), Verdict::throttled(), busy] {
        let [waited, skipped] = [(); 2].map(|()| Script::always(failure.clone()));
        let _ = with_retry_for(&Upstream::new("api"), &waited).await;
        let (_, records) = observe(no_wait(with_retry_for(&Upstream::new("api"), &skipped))).await;
        assert_eq!(skipped.count(), waited.count(), "{failure:?}");
        assert!(records[0].failures()[0].waited() >= failure.retry_after().unwrap_or_default());
    }
}
