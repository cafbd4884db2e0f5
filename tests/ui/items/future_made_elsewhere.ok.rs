use std::io;

use retry_runtime::retry;

#[retry(effect = "pure")]
async fn fetch() -> io::Result<()> {
    std::future::ready(Ok(())).await
}

fn main() {}
