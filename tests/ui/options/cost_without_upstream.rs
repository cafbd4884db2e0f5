use std::io;

use retry_runtime::retry;

#[retry(cost = text.len(), effect = "pure")]
async fn embed(text: &str) -> io::Result<usize> {
    Ok(text.len())
}

fn main() {}
