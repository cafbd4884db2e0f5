use std::io;

use retry_runtime::retry;

#[retry(factor = 0.5, effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
