use std::io;

use retry_runtime::retry;

#[retry(transient = 3, effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
