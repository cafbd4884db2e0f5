//! Real waits and time limits, on JavaScript's timers.

use std::{future::pending, io, time::Duration};

use retry_runtime::{
    IdempotencyKey, Outcome, Upstream, failover,
    http::{HeaderMap, HttpError, StatusCode},
    observe, retry,
};
use wasm_bindgen_test::wasm_bindgen_test;
use web_time::Instant;

#[wasm_bindgen_test]
async fn a_timeout_a_backoff_and_a_hint_are_waited_for() {
    #[retry(
        effect = "pure",
        timeout = "50ms",
        deadline = "100days",
        base_delay = "40ms",
        jitter = "none"
    )]
    async fn fetch() -> anyhow::Result<u32> {
        let hint = HeaderMap::from_iter([("retry-after-ms".parse()?, 200.into())]);
        match attempt!().number() {
            1 => pending().await,
            2 => Err(io::Error::from(io::ErrorKind::ConnectionReset).into()),
            3 => Err(HttpError::new(StatusCode::TOO_MANY_REQUESTS, hint, "").into()),
            number => Ok(number),
        }
    }
    let start = Instant::now();
    let (result, records) = observe(fetch()).await;
    assert_eq!((result.unwrap(), records[0].outcome()), (4, Outcome::Recovered));
    assert!(start.elapsed() >= Duration::from_millis(50 + 40 + 80 + 200));
    assert!(records[0].started_at() > std::time::UNIX_EPOCH + Duration::from_secs(1 << 30));
}

#[wasm_bindgen_test]
async fn an_upstream_a_failover_and_a_key_work() {
    static PACED: Upstream = Upstream::builder("paced").rate(20, Duration::from_secs(1)).build();
    #[retry(effect = "effectful", upstream = PACED)]
    async fn charge(key: &IdempotencyKey) -> io::Result<usize> {
        Ok(key.as_str().len())
    }
    let start = Instant::now();
    for _ in 0..4 {
        assert_eq!(failover([charge(&IdempotencyKey::random())]).await.unwrap(), 36);
    }
    assert!(start.elapsed() >= Duration::from_millis(100));
}

#[wasm_bindgen_test]
fn a_blocking_function_returns_its_error_rather_than_wait() {
    #[retry(effect = "pure", jitter = "none")]
    fn read() -> io::Result<()> {
        Err(io::ErrorKind::TimedOut.into())
    }
    assert_eq!(retry_runtime::observe_blocking(read).1[0].outcome(), Outcome::OutOfTime);
}
