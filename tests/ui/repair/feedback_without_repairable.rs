use std::io;

use retry_runtime::retry;

#[retry(effect = "pure")]
async fn ask() -> io::Result<String> {
    Ok(format!("{:?}", feedback!()))
}

fn main() {}
