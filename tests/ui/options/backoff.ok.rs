use std::io;

use retry_runtime::retry;

#[retry(base_delay = "1s", effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
