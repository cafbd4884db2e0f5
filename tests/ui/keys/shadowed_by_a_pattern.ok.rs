use std::io;

use retry_runtime::{IdempotencyKey, retry};

#[retry(effect = "effectful")]
async fn charge(idempotency_key: &IdempotencyKey) -> io::Result<()> {
    post((5, idempotency_key)).await
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
