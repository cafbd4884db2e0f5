//! Waits and time limits where tokio's clock is not to be had.

use retry_runtime::Upstream;

use crate::support::*;

#[retry(effect = "pure", base_delay = "1ms", timeout = "5ms", upstream = upstream)]
async fn hangs_once(script: &Script, upstream: &Upstream) -> Reply {
    if attempt!().number() == 1 {
        std::future::pending::<()>().await;
    }
    script.call()
}

#[test]
fn another_executor() {
    let result = futures::executor::block_on(hangs_once(&flaky(), &Upstream::new("other")));
    assert_eq!(result, Ok(3));
}

#[test]
fn a_tokio_runtime_without_its_time_driver() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(runtime.block_on(hangs_once(&flaky(), &Upstream::new("untimed"))), Ok(3));
}
