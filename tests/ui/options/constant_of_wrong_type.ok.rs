use std::io;

use retry_runtime::retry;

const DELAY: std::time::Duration = std::time::Duration::from_millis(250);

#[retry(base_delay = DELAY, effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
