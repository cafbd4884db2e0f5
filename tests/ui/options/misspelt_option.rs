use std::io;

use retry_runtime::retry;

#[retry(transeint = 3, effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
