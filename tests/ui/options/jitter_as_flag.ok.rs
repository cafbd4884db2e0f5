use std::io;

use retry_runtime::retry;

#[retry(jitter = "full", effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
