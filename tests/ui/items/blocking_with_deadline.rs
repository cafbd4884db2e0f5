use std::io;

use retry_runtime::retry;

#[retry(deadline = "1s", effect = "pure")]
fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
