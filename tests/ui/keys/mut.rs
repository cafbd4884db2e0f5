use std::io;

use retry_runtime::retry;

#[retry(effect = "effectful")]
async fn charge(mut idempotency_key: String) -> io::Result<()> {
    idempotency_key.push('!');
    post(idempotency_key).await
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
