use std::io;

use retry_runtime::retry;

#[retry(timeout = "1s", effect = "pure")]
fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
