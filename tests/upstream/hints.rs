use std::time::Duration;

use futures::future::join_all;
use retry_runtime::{Interrupted, Outcome, Upstream, Verdict, retry};
use tokio::time::{Instant, sleep};

use crate::{service::Error, support::*};

#[tokio::test(start_paused = true)]
async fn one_hint_holds_back_every_caller() {
    for verdict in [Verdict::throttled(), Verdict::transient()] {
        let (upstream, started) = (Upstream::new("api"), Instant::now());
        let script = Script::failing([verdict.with_retry_after(secs(30))]);
        assert!(
            join_all((0..20).map(|_| call(&upstream, &script))).await.iter().all(Result::is_ok)
        );
        let times = script.times(started);
        assert!(times[1..].iter().all(|time| (secs(30)..=secs(33)).contains(time)), "{times:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_shorter_hint_does_not_end_a_longer_one() {
    let (upstream, started) = (Upstream::new("api"), Instant::now());
    let script = Script::failing([hint(secs(30)), hint(secs(1))]).taking(millis(10));
    join_all((0..2).map(|_| call(&upstream, &script))).await;
    assert!(script.times(started)[2] >= secs(30));
}

#[tokio::test(start_paused = true)]
async fn a_hint_too_long_fails_callers_at_once_until_it_passes() {
    let upstream = Upstream::builder("api").rate(1, secs(1)).build();
    let (script, started) = (Script::failing([hint(secs(600))]).taking(millis(10)), Instant::now());
    let outcomes = join_all((0..5).map(|_| outcome(call(&upstream, &script)))).await;
    assert_eq!((outcomes, started.elapsed()), (vec![Outcome::HintTooLong; 5], millis(10)));

    sleep(secs(400)).await;
    assert_eq!(interruption(call(&upstream, &script).await), Some(Interrupted::Throttled));
    assert_eq!(script.count(), 1);
    sleep(secs(200)).await;
    assert!(call(&upstream, &script).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_wild_hint_holds_others_for_an_hour_at_most() {
    let (upstream, script) = (Upstream::new("api"), Script::failing([hint(Duration::MAX)]));
    assert!(call(&upstream, &script).await.is_err());
    sleep(secs(3600)).await;
    assert!(call(&upstream, &script).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_patient_caller_waits_out_its_own_long_hint() {
    #[retry(effect = "pure", upstream = upstream, max_retry_after = "10h")]
    async fn patient(upstream: &Upstream, script: &Script) -> Result<(), Error> {
        script.request().await
    }
    let (script, started) = (Script::failing([hint(secs(7200))]), Instant::now());
    assert!(patient(&Upstream::new("api"), &script).await.is_ok());
    assert!(started.elapsed() >= secs(7200));
}

#[tokio::test(start_paused = true)]
async fn a_hint_on_a_deterministic_failure_holds_no_one() {
    let (upstream, started) =
        (Upstream::builder("api").rate(1000, secs(1)).build(), Instant::now());
    let script = Script::failing([Verdict::deterministic().with_retry_after(secs(60))]);
    assert_eq!(calls(&upstream, &script, 2).await, 1);
    assert!(started.elapsed() < secs(1));
}
