use retry_runtime::retry;
use std::io;

#[retry(effect = "pure", hedge = "auto")]
pub fn ask() -> io::Result<()> {
    Ok(())
}

fn main() {}
