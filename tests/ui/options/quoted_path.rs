use std::io;

use retry_runtime::retry;

#[retry(classify = "verdict", effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
