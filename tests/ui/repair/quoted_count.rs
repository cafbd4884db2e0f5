use std::io;

use retry_runtime::retry;

#[retry(repairable = "1", effect = "pure")]
async fn ask() -> io::Result<bool> {
    Ok(feedback!().is_some())
}

fn main() {}
