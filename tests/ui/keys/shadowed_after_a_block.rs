use std::io;

use retry_runtime::{IdempotencyKey, retry};

#[retry(key = IdempotencyKey::as_str(order), effect = "effectful")]
async fn charge(cents: u64, order: &IdempotencyKey) -> io::Result<()> {
    if cents == 0 {
        return Ok(());
    }
    let order = IdempotencyKey::random();
    post(order).await
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
