use retry_runtime::retry;
use std::io;

#[retry(effect = "pure", hedge = "2s")]
pub async fn ask() -> io::Result<()> {
    Ok(())
}

fn main() {}
