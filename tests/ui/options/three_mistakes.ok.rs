use std::io;

use retry_runtime::retry;

#[retry(transient = 3, base_delay = "250ms", effect = "effectful")]
async fn charge(cents: u64, idempotency_key: &str) -> io::Result<u64> {
    println!("{idempotency_key}");
    Ok(cents)
}

fn main() {
    drop(charge(1, "order-17"));
}
