use std::io;

use retry_runtime::retry;

#[retry(transient = retries, effect = "pure")]
async fn fetch(retries: u32) -> io::Result<()> {
    Ok(())
}

fn main() {}
