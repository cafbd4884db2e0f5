//! `timeout`, `deadline` and `retry_for`.

use std::{io, rc::Rc, sync::Arc, time::Duration};

use retry_runtime::{Interrupted, Outcome::*, Policy, Upstream, observe, retry};
use tokio::time::{Instant, sleep};

use crate::{
    script::{Reply, Script, hinted},
    support::{Ending, down, lost, refused, secs, slowly},
};

#[retry(transient = 1, timeout = "2s", jitter = "none", policy = policy, effect = "pure")]
async fn timed(script: &Script, delays: &[u64], policy: Policy) -> Reply {
    slowly(script, delays).await
}

#[retry(deadline = "5s", jitter = "none", effect = "pure")]
async fn due(script: &Script, delays: &[u64]) -> Reply {
    slowly(script, delays).await
}

#[retry(retry_for = "5s", base_delay = "3s", jitter = "none", effect = "pure")]
async fn brief(script: &Script, delays: &[u64]) -> Reply {
    slowly(script, delays).await
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_a_transient_failure() {
    assert_eq!(timed(&Script::new([]), &[9], Policy::new()).await, Ok(2));
    let ending = Ending::of(timed(&down(), &[0, 9], Policy::new())).await;
    ending.interrupted(Interrupted::Timeout, Exhausted).after(2, 3).reviewed();
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_arrives_on_the_limit_is_kept() {
    assert_eq!(timed(&Script::new([]), &[2], Policy::new()).await, Ok(1));
    assert_eq!(due(&Script::new([]), &[5]).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn a_deadline_interrupts_and_returns_an_earlier_real_failure() {
    Ending::of(due(&down(), &[9])).await.interrupted(Interrupted::Deadline, OutOfTime).after(1, 5);
    Ending::of(due(&down(), &[0, 0, 9])).await.by_attempt(2, OutOfTime).after(3, 5).reviewed();
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_would_pass_the_limit_is_not_begun() {
    Ending::of(brief(&down(), &[4])).await.by_attempt(1, OutOfTime).after(1, 4);
    Ending::of(due(&down(), &[4])).await.by_attempt(1, OutOfTime).after(1, 4);
    Ending::of(due(&Script::new([hinted(secs(7))]), &[]))
        .await
        .by_attempt(1, OutOfTime)
        .after(1, 0);
}

#[tokio::test(start_paused = true)]
async fn retry_for_never_interrupts_and_returns_the_last_failure() {
    assert_eq!(brief(&Script::transient(1), &[2, 60]).await, Ok(2));
    let policy = Policy::new().transient(9).retry_for(secs(2));
    let ending = Ending::of(timed(&down(), &[0, 9], policy)).await;
    ending.interrupted(Interrupted::Timeout, OutOfTime).after(2, 3);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_polled_late_starts_no_attempt() {
    let script = down();
    let mut call = Box::pin(brief(&script, &[]));
    assert!(futures::poll!(&mut call).is_pending());
    sleep(secs(6)).await;
    Ending::of(call).await.by_attempt(1, OutOfTime).after(1, 0);

    let script = down();
    let mut call = Box::pin(timed(&script, &[9], Policy::new().retry_for(secs(5))));
    assert!(tokio::time::timeout(crate::script::ms(2500), &mut call).await.is_err());
    sleep(secs(6)).await;
    Ending::of(call).await.interrupted(Interrupted::Timeout, OutOfTime).after(1, 0);
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_effect_is_in_doubt() {
    #[retry(timeout = "2s", jitter = "none", key = script.id, effect = "effectful")]
    async fn charge(script: &Script, delays: &[u64]) -> Reply {
        slowly(script, delays).await
    }
    #[retry(timeout = "9s", deadline = "5s", jitter = "none", effect = "at_most_once")]
    async fn send(script: &Script, delays: &[u64]) -> Reply {
        slowly(script, delays).await
    }
    let refusing = || Script::new([refused(), refused()]);
    let ending = Ending::of(charge(&refusing(), &[9])).await;
    ending.interrupted(Interrupted::Timeout, Exhausted).after(2, 3).in_doubt();
    let ending = Ending::of(send(&refusing(), &[0, 60])).await;
    ending.interrupted(Interrupted::Deadline, OutOfTime).after(2, 5).in_doubt();
}

#[tokio::test(start_paused = true)]
async fn the_longest_limits_and_delays_do_not_overflow() {
    const MAX: Duration = Duration::MAX;
    #[retry(timeout = MAX, deadline = MAX, retry_for = MAX, max_retry_after = MAX, effect = "pure")]
    async fn unlimited(script: &Script) -> Reply {
        slowly(script, &[1, 1]).await
    }
    assert_eq!(unlimited(&Script::transient(1)).await, Ok(2));
    Ending::of(unlimited(&Script::new([hinted(MAX)]))).await.by_attempt(1, OutOfTime);
}

#[tokio::test(start_paused = true)]
async fn a_first_attempt_that_lasts_for_weeks_counts_in_full() {
    const WEEKS: u64 = 7 * 7 * 24 * 60 * 60;
    Ending::of(brief(&down(), &[WEEKS])).await.by_attempt(1, OutOfTime).after(1, WEEKS);
}

#[tokio::test]
async fn a_timeout_interrupts_an_attempt_that_is_always_busy() {
    #[retry(transient = 0, timeout = "5ms", effect = "pure")]
    async fn spin() -> io::Result<()> {
        loop {
            tokio::task::coop::consume_budget().await;
        }
    }
    assert_eq!(spin().await.unwrap_err().kind(), io::ErrorKind::TimedOut);
}

#[test]
fn limits_work_outside_a_tokio_runtime() {
    #[retry(transient = 1, base_delay = "1ms", timeout = "1ms", effect = "pure")]
    async fn hang() -> Reply {
        std::future::pending().await
    }
    futures::executor::block_on(Ending::of(hang())).interrupted(Interrupted::Timeout, Exhausted);
}

#[tokio::test(start_paused = true)]
async fn an_error_that_cannot_be_held_still_ends_every_kind_of_stop() {
    #[derive(Debug, thiserror::Error)]
    #[error("{0}")]
    struct Local(Rc<str>);
    impl From<Interrupted> for Local {
        fn from(why: Interrupted) -> Self {
            Self(why.to_string().into())
        }
    }
    #[retry(
        retry_for = "5s", timeout = "2s", upstream = upstream, classify = |_| lost(),
        policy = policy, effect = "pure"
    )]
    async fn read(upstream: &Upstream, delay: u64, policy: Policy) -> Result<(), Local> {
        sleep(secs(delay)).await;
        Err(Local("lost".into()))
    }
    fn assert_send<T: Send>(future: T) -> T {
        future
    }
    let upstream = Upstream::new("local");
    for (transient, delay) in [(0, 0), (0, 9), (1, 1), (9, 0), (9, 1), (9, 9)] {
        let start = Instant::now();
        let call = assert_send(read(&upstream, delay, Policy::new().transient(transient)));
        let (result, records) = observe(call).await;
        assert_eq!((result.is_err(), records.len()), (true, 1));
        assert!(start.elapsed() <= secs(8));
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_is_held_through_a_wait_only_if_the_call_may_end_there() {
    #[derive(Debug, thiserror::Error)]
    #[error("lost")]
    struct Holding(Arc<()>);
    #[retry(jitter = "none", classify = |_| lost(), policy = policy, effect = "pure")]
    async fn read(connection: &Arc<()>, policy: Policy) -> Result<(), Holding> {
        Err(Holding(connection.clone()))
    }
    for (policy, holders) in [(Policy::new(), 1), (Policy::new().retry_for(secs(5)), 2)] {
        let connection = Arc::new(());
        let mut call = Box::pin(read(&connection, policy));
        assert!(futures::poll!(&mut call).is_pending());
        assert_eq!(Arc::strong_count(&connection), holders);
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadline_prefers_a_real_failure_to_a_later_timeout() {
    #[retry(timeout = "2s", deadline = "7s", jitter = "none", effect = "pure")]
    async fn both(script: &Script) -> Reply {
        slowly(script, &[0, 9, 9]).await
    }
    Ending::of(both(&down())).await.by_attempt(1, OutOfTime).after(3, 7);
}

#[tokio::test(start_paused = true)]
async fn a_classifier_is_not_asked_about_a_timeout() {
    #[retry(timeout = "1s", classify = |_| retry_runtime::Verdict::unknown(), effect = "pure")]
    async fn fetch(script: &Script) -> Reply {
        slowly(script, &[9]).await
    }
    assert_eq!(fetch(&Script::new([])).await, Ok(2));
}
