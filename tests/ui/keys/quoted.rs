use std::io;

use retry_runtime::retry;

#[retry(key = "order", effect = "effectful")]
async fn charge(order: u64) -> io::Result<()> {
    post(order).await
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
