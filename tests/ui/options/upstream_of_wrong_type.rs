use std::io;

use retry_runtime::retry;

#[retry(upstream = upstream, effect = "pure")]
async fn fetch(upstream: &str) -> io::Result<()> {
    Ok(())
}

fn main() {}
