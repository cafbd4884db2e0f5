use std::io;

use retry_runtime::retry;

#[retry(backoff = ExponentialBuilder::default, effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
