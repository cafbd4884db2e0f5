use std::io;

use retry_runtime::retry;

#[retry(effect = "pure")]
fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
