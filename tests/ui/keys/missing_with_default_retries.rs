use std::io;

use retry_runtime::retry;

#[retry(effect = "effectful")]
async fn charge(cents: u64) -> io::Result<()> {
    post(cents).await
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
