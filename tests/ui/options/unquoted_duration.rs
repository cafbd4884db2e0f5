use std::io;

use retry_runtime::retry;

#[retry(base_delay = 250ms, effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
