use std::io;

use retry_runtime::retry;

#[retry(base_delay = "10s", max_delay = "10s", effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
