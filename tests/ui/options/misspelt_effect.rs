use std::io;

use retry_runtime::retry;

#[retry(effect = "idempotnet")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
