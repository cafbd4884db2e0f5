use std::io;

use retry_runtime::retry;

#[retry(name = "fetch", effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
