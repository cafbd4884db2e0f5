use std::io;

use retry_runtime::retry;

#[retry(name = "", effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
