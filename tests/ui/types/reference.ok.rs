use std::io;

use retry_runtime::retry;

#[retry(effect = "pure")]
async fn fetch() -> io::Result<&'static str> {
    Ok("text")
}

fn main() {}
