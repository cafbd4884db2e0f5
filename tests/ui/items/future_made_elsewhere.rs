use std::io;

use retry_runtime::retry;

#[retry(effect = "pure")]
fn fetch() -> impl Future<Output = io::Result<()>> {
    std::future::ready(Ok(()))
}

fn main() {}
