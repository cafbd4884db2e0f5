use std::io;

use retry_runtime::retry;

#[retry(effect = "pure")]
async fn fetch() -> Result<(), io::Error> {
    Ok(())
}

fn main() {}
