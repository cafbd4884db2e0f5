use std::io;

use retry_runtime::{IdempotencyKey, retry};

#[retry(lend(idempotency_key), effect = "effectful")]
async fn charge(cents: u64, idempotency_key: IdempotencyKey) -> io::Result<()> {
    if cents > 0 {
        post(&idempotency_key).await?;
    }
    Ok(())
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
