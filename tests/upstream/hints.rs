use std::time::Duration;

use futures::future::join_all;
use retry_runtime::{Effect, Outcome, Policy, Retrier, Upstream, Verdict, retry};
use tokio::time::Instant;

use crate::{service::Error, support::*};

#[tokio::test(start_paused = true)]
async fn one_hint_holds_back_only_its_own_call() {
    for verdict in [Verdict::throttled(), Verdict::transient()] {
        let (upstream, started) = (Upstream::new("api"), Instant::now());
        let script = Script::failing([verdict.with_retry_after(secs(30))]);
        let results = join_all((0..20).map(|_| call(&upstream, &script))).await;
        assert!(results.iter().all(Result::is_ok));
        let times = script.times(started);
        assert_eq!(times[..20], [Duration::ZERO; 20]);
        assert!((secs(30)..=secs(33)).contains(&times[20]), "{times:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_probes_hint_holds_back_every_caller() {
    for verdict in [Verdict::throttled(), Verdict::transient()] {
        let (upstream, ok) = (Upstream::new("api"), Script::ok());
        hold_for(&upstream, verdict.with_retry_after(secs(30))).await;
        let started = Instant::now();
        join_all((0..20).map(|_| calls(&upstream, &ok, 1))).await;
        assert!((secs(30)..secs(34)).contains(&ok.times(started)[0]), "{:?}", ok.times(started));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hint_too_long_fails_only_the_call_that_got_it() {
    for wait in [secs(600), Duration::MAX] {
        let upstream = Upstream::builder("api").rate(1, secs(1)).build();
        let (script, started) = (Script::failing([hint(wait)]), Instant::now());
        assert_eq!(outcome(call(&upstream, &script)).await, Outcome::HintTooLong);
        assert_eq!((calls(&upstream, &script, 4).await, started.elapsed()), (4, secs(4)));
    }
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

#[tokio::test(start_paused = true)]
async fn a_held_call_makes_a_last_attempt_unless_a_probes_hint_forbids_it() {
    #[retry(effect = "pure", upstream = upstream, retry_for = "3s")]
    async fn brief(upstream: &Upstream, script: &Script) -> Result<(), Error> {
        script.request().await
    }
    for (wait, requests) in [(secs(60), 1), (Duration::ZERO, 2)] {
        let upstream = Upstream::new("api");
        hold_for(&upstream, Verdict::transient()).await;
        // Probes are now further apart than the call has time for.
        tokio::time::sleep(secs(100)).await;
        let script = Script::always(Verdict::transient());
        let probe = Script::always(Verdict::transient().with_retry_after(wait));
        // It may wait no longer, and so is let go as the next probe.
        let hasty = Policy::new().transient(0).retry_for(millis(500));
        let rival = Retrier::new("rival", Effect::Pure).upstream(&upstream).policy(&hasty);
        _ = tokio::join!(biased; brief(&upstream, &script), rival.run(|_| probe.request()));
        assert_eq!((script.count(), probe.count()), (requests, 1), "{wait:?}");
    }
}
