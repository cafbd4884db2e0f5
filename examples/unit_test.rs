//! Tests of your own retries that take no real time, although the waits add up to minutes.
//!
//! Run them with `cargo test --example unit_test`.

use std::{cell::Cell, io};

use retry_runtime::{observe, retry, testing::no_wait};

#[retry(transient = 3, base_delay = "1m", max_delay = "1h", jitter = "none", effect = "pure")]
async fn balance(bank: &FakeBank) -> io::Result<u64> {
    bank.balance()
}

struct FakeBank {
    timeouts_left: Cell<u32>,
}

impl FakeBank {
    const fn timing_out(times: u32) -> Self {
        Self { timeouts_left: Cell::new(times) }
    }

    fn balance(&self) -> io::Result<u64> {
        let left = self.timeouts_left.get().checked_sub(1);
        self.timeouts_left.set(left.unwrap_or(0));
        left.map_or(Ok(42), |_| Err(io::ErrorKind::TimedOut.into()))
    }
}

#[tokio::main]
async fn main() {
    let (result, records) = observe(no_wait(balance(&FakeBank::timing_out(3)))).await;
    for failure in records[0].failures() {
        println!("attempt {} failed; skipped a wait of {:?}", failure.attempt(), failure.waited());
    }
    println!("{result:?}");
}

#[tokio::test]
async fn backs_off_and_recovers() {
    let (result, records) = observe(no_wait(balance(&FakeBank::timing_out(3)))).await;
    assert_eq!(result.unwrap(), 42);
    let waits: Vec<_> = records[0].failures().iter().map(|it| it.waited().as_secs()).collect();
    assert_eq!(waits, [60, 120, 240]);
}

#[tokio::test(start_paused = true)]
async fn gives_up_after_seven_minutes() {
    let start = tokio::time::Instant::now();
    let (_, records) = observe(balance(&FakeBank::timing_out(9))).await;
    assert_eq!(records[0].outcome(), retry_runtime::Outcome::Exhausted);
    assert_eq!(start.elapsed().as_secs(), 7 * 60);
}
