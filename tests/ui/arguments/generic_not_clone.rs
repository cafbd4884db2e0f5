use std::io;

use retry_runtime::retry;

#[retry(effect = "idempotent")]
async fn put(body: impl Into<String>) -> io::Result<()> {
    drop(body.into());
    Ok(())
}

fn main() {}
