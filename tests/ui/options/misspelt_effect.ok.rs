use std::io;

use retry_runtime::retry;

#[retry(effect = "idempotent")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
