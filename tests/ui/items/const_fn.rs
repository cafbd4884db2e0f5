use std::io;

use retry_runtime::retry;

#[retry(effect = "pure")]
const fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
