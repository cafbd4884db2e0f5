use futures::future::join_all;
use retry_runtime::{Interrupted, Outcome, Upstream, Verdict, retry};
use tokio::time::{sleep, timeout};

use crate::{service::Error, support::*};

const fn guarded() -> Upstream {
    Upstream::builder("api").breaker(3, secs(30)).build()
}

async fn open(upstream: &Upstream) {
    let down = Script::always(Verdict::transient());
    assert_eq!(outcome(call(upstream, &down)).await, Outcome::CircuitOpen);
    assert_eq!(down.count(), 3);
}

/// Of five calls at once.
async fn admitted(upstream: &Upstream, script: Script) -> usize {
    let script = script.taking(secs(1));
    join_all((0..5).map(|_| call_once(upstream, &script))).await;
    script.count()
}

#[tokio::test(start_paused = true)]
async fn it_fails_calls_at_once_until_one_probe_succeeds() {
    let upstream = guarded();
    open(&upstream).await;
    sleep(secs(29)).await;
    assert_eq!(interruption(call(&upstream, &Script::ok()).await), Some(Interrupted::CircuitOpen));
    sleep(secs(1)).await;
    assert_eq!(admitted(&upstream, Script::always(Verdict::transient())).await, 1);
    sleep(secs(29)).await;
    assert_eq!(admitted(&upstream, Script::ok()).await, 0);
    sleep(secs(1)).await;
    assert_eq!(admitted(&upstream, Script::ok()).await, 1);
    assert_eq!(admitted(&upstream, Script::ok()).await, 5);
}

#[tokio::test(start_paused = true)]
async fn there_is_none_by_default() {
    let upstream = Upstream::new("api");
    calls(&upstream, &Script::always(Verdict::transient()), 1000).await;
    assert_eq!(admitted(&upstream, Script::ok()).await, 5);
}

#[tokio::test(start_paused = true)]
async fn only_transient_failures_in_a_row_open_it() {
    let upstream = guarded();
    for _ in 0..5 {
        assert!(call(&upstream, &Script::failing(vec![Verdict::transient(); 2])).await.is_ok());
    }
    calls(&upstream, &Script::always(Verdict::deterministic()), 10).await;
    calls(&upstream, &Script::always(Verdict::repairable("too long")), 10).await;
    assert!(call(&upstream, &Script::failing(vec![Verdict::throttled(); 10])).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_shows_nothing_is_replaced() {
    let upstream = guarded();
    open(&upstream).await;
    sleep(secs(30)).await;
    assert_eq!(admitted(&upstream, Script::always(Verdict::deterministic())).await, 1);

    let hanging = Script::ok().taking(secs(3600));
    assert!(timeout(secs(1), call(&upstream, &hanging)).await.is_err());
    sleep(secs(30)).await;
    assert_eq!(admitted(&upstream, Script::ok()).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_straggler_does_not_close_it() {
    let (upstream, slow) = (guarded(), Script::ok().taking(secs(35)));
    let failing_probe = async {
        open(&upstream).await;
        sleep(secs(30)).await;
        call_once(&upstream, &Script::always(Verdict::transient()).taking(secs(10))).await
    };
    let (straggler, probe) = tokio::join!(biased; call(&upstream, &slow), failing_probe);
    assert!(straggler.is_ok() && probe.is_err());
    assert_eq!(admitted(&upstream, Script::ok()).await, 0);
}

#[retry(effect = "pure", upstream = outer)]
async fn nested(outer: &Upstream, inner: &Upstream, script: &Script) -> Result<(), Error> {
    call(inner, script).await
}

#[tokio::test(start_paused = true)]
async fn a_breaker_closes_though_its_probe_is_a_call_around_another() {
    let upstream = Upstream::builder("api").breaker(2, secs(10)).build();
    let down = Script::always(Verdict::transient());
    for _ in 0..4 {
        assert!(nested(&upstream, &upstream, &down).await.is_err());
        sleep(secs(10)).await;
    }
    assert!(down.count() <= 5, "{} requests", down.count());
    assert!(nested(&upstream, &upstream, &Script::ok()).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn one_open_breaker_does_not_open_another() {
    let [outer, inner] =
        ["a", "b"].map(|name| Upstream::builder(name).breaker(1, secs(60)).build());
    let _ = call(&inner, &Script::always(Verdict::transient())).await;
    assert!(nested(&outer, &inner, &Script::ok()).await.is_err());
    assert!(call(&outer, &Script::ok()).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn an_upstream_learns_nothing_from_the_service_of_an_inner_call() {
    let outer = Upstream::builder("outer").breaker(1, secs(60)).build();
    for failure in [Verdict::transient(), hint(secs(86_400))] {
        let inner = Upstream::new("inner");
        // The second call is refused by the hint, before any attempt.
        for _ in 0..2 {
            assert!(nested(&outer, &inner, &Script::always(failure.clone())).await.is_err());
        }
        let start = tokio::time::Instant::now();
        assert_eq!(calls(&outer, &Script::ok(), 10).await, 10);
        assert_eq!(start.elapsed(), secs(0));
    }
}
