use std::io;

use retry_runtime::retry;

#[retry(effect = "effectful")]
async fn charge(_idempotency_key: &str) -> io::Result<()> {
    post(()).await
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
