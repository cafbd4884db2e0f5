use std::io;

use retry_runtime::{IdempotencyKey, retry};

#[retry(key = IdempotencyKey::random(), effect = "effectful")]
async fn charge(order: u64) -> io::Result<()> {
    post(order).await
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
