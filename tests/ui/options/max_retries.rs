use std::io;

use retry_runtime::retry;

#[retry(max_retries = 0, effect = "effectful")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
