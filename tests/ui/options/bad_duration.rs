use std::io;

use retry_runtime::retry;

#[retry(timeout = "soon", effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
