use std::io;

use retry_runtime::retry;

#[retry(repairable = 1, effect = "pure")]
async fn ask() -> io::Result<String> {
    Ok(format!("{:?}", feedback!()))
}

fn main() {}
