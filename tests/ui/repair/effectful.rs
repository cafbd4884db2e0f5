use std::io;

use retry_runtime::retry;

#[retry(repairable = 1, effect = "effectful")]
async fn ask(idempotency_key: String) -> io::Result<String> {
    Ok(idempotency_key)
}

fn main() {}
