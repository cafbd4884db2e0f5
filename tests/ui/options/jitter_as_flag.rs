use std::io;

use retry_runtime::retry;

#[retry(jitter = true, effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
