use retry_runtime::retry;
use std::io;

#[retry(effect = "pure", hedge = "auto")]
pub async fn ask() -> io::Result<()> {
    commit!();
    Ok(())
}

fn main() {}
