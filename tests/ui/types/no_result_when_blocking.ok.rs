use std::io;

use retry_runtime::retry;

#[retry(effect = "pure")]
fn fetch() -> io::Result<bool> {
    Ok(true)
}

fn main() {}
