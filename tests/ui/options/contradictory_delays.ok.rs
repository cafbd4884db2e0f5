use std::io;

use retry_runtime::retry;

#[retry(base_delay = "10s", max_delay = "1m", effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
