//! The waits between attempts.

use std::{
    collections::HashSet,
    ops::RangeInclusive,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use retry_runtime::{Outcome, Verdict, observe, retry, testing::no_wait};
use tokio::time::Instant;

use crate::script::{Error, Reply, Script, hinted, ms};

#[retry(transient = 5, base_delay = "50ms", max_delay = "300ms", jitter = "none", effect = "pure")]
async fn exact(script: &Script) -> Reply {
    script.call()
}

#[retry(transient = 200, base_delay = "1s", max_delay = "2s", effect = "pure")]
async fn jittered(script: &Script) -> Reply {
    script.call()
}

#[tokio::test(start_paused = true)]
async fn waits_double_up_to_the_cap() {
    let script = Script::transient(5);
    assert_eq!(exact(&script).await, Ok(6));
    assert_eq!(script.waits(), [50, 100, 200, 300, 300].map(ms));
}

#[tokio::test(start_paused = true)]
async fn jitter_at_the_cap_stays_below_it_and_differs_between_calls() {
    let scripts = [Script::transient(200), Script::transient(200)];
    for script in &scripts {
        assert_eq!(jittered(script).await, Ok(201));
        assert!(script.waits().iter().all(|wait| *wait <= ms(2000)));
        assert!(
            script.waits().iter().any(|wait| *wait < ms(900))
                && script.waits().iter().any(|wait| *wait > ms(1100))
        );
    }
    assert_ne!(scripts[0].waits(), scripts[1].waits());
}

#[tokio::test(start_paused = true)]
async fn equal_jitter_spreads_over_the_upper_half() {
    #[retry(transient = 400, factor = 1, jitter = "equal", effect = "pure")]
    async fn equal(script: &Script) -> Reply {
        script.call()
    }
    let script = Script::transient(400);
    assert_eq!(equal(&script).await, Ok(401));
    let within = |range: RangeInclusive<_>| {
        script.waits().iter().filter(|wait| range.contains(&wait.as_millis())).count()
    };
    assert_eq!(within(500..=1000), 400);
    // Each bound is eight standard deviations from 200.
    assert!((120..280).contains(&within(500..=750)));
}

#[tokio::test(start_paused = true)]
async fn a_hint_is_a_floor_that_max_delay_does_not_shorten() {
    let script = Script::new([hinted(ms(0)), hinted(ms(7000)), hinted(ms(120_000))]);
    assert_eq!(exact(&script).await, Ok(4));
    assert_eq!(script.waits(), [50, 7000, 120_000].map(ms));

    let script = Script::new(vec![hinted(ms(7000)); 100]);
    assert_eq!(jittered(&script).await, Ok(101));
    assert!(script.waits().iter().all(|wait| (ms(7000)..=ms(7700)).contains(wait)));
    assert!(script.waits().into_iter().collect::<HashSet<_>>().len() > 20);
}

#[tokio::test(start_paused = true)]
async fn a_hint_beyond_the_limit_ends_the_call_at_once() {
    for hint in [ms(120_001), Duration::MAX] {
        let start = Instant::now();
        let (result, records) = observe(exact(&Script::new([hinted(hint)]))).await;
        assert_eq!((result.unwrap_err().attempt(), start.elapsed()), (1, ms(0)));
        assert_eq!(records[0].outcome(), Outcome::HintTooLong);
    }
}

#[tokio::test(start_paused = true)]
async fn the_largest_durations_do_not_overflow() {
    #[retry(
        transient = 2000, base_delay = Duration::MAX, max_delay = Duration::MAX, max_retry_after = Duration::MAX, factor = 1e300,
        timeout = Duration::MAX, effect = "pure",
    )]
    async fn patient(script: &Script) -> Reply {
        tokio::task::yield_now().await;
        script.call()
    }
    let failures = || [hinted(Duration::MAX), Verdict::transient()].into_iter().cycle();
    assert_eq!(no_wait(patient(&Script::new(failures().take(2000)))).await, Ok(2001));
    assert!(
        tokio::time::timeout(ms(1 << 30), patient(&Script::new(failures().take(1)))).await.is_err()
    );
}

#[tokio::test]
async fn other_tasks_run_between_retries_that_do_not_wait() {
    static READY: AtomicBool = AtomicBool::new(false);
    #[retry(transient = 1000, base_delay = "0s", effect = "pure")]
    async fn spin() -> Reply {
        if READY.load(Relaxed) { Ok(0) } else { Err(Error::Attempt(0, Verdict::transient())) }
    }
    tokio::spawn(async { READY.store(true, Relaxed) });
    assert_eq!(spin().await, Ok(0));
}

#[test]
fn waits_work_without_a_tokio_runtime_and_in_blocking_functions() {
    #[retry(base_delay = "10ms", jitter = "none", effect = "pure")]
    fn blocking(script: &Script) -> Reply {
        script.call()
    }
    let script = Script::transient(1);
    assert_eq!(futures::executor::block_on(exact(&script)), Ok(2));
    assert!(script.waits()[0] >= ms(50));

    let script = Script::transient(2);
    assert_eq!(blocking(&script), Ok(3));
    assert!(script.waits()[0] >= ms(10) && script.waits()[1] >= ms(20));
}
