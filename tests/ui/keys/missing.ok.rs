use std::io;

use retry_runtime::{IdempotencyKey, retry};

#[retry(transient = 1, effect = "effectful")]
async fn charge(cents: u64, idempotency_key: &IdempotencyKey) -> io::Result<()> {
    post((cents, idempotency_key)).await
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
