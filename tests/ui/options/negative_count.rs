use std::io;

use retry_runtime::retry;

#[retry(transient = -1, effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
