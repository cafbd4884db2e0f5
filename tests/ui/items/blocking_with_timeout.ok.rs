use std::io;

use retry_runtime::retry;

#[retry(timeout = "1s", effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
