use std::io;

use retry_runtime::retry;

#[retry(crate = retry_runtime, effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
