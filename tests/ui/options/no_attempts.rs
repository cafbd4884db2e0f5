use std::io;

use retry_runtime::retry;

#[retry(max_attempts = 0, effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
