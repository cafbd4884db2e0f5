use std::io;

use retry_runtime::retry;

const DELAY: u64 = 250;

#[retry(base_delay = DELAY, effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
