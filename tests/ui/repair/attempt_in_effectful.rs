use std::io;

use retry_runtime::retry;

#[retry(effect = "effectful")]
async fn ask(idempotency_key: &str) -> io::Result<String> {
    Ok(format!("/charges/{idempotency_key}-{}", attempt!().number()))
}

fn main() {}
