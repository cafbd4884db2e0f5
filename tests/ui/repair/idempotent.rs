use std::io;

use retry_runtime::retry;

#[retry(repairable = 1, effect = "idempotent")]
async fn ask() -> io::Result<String> {
    Ok(format!("{:?}", feedback!()))
}

fn main() {}
