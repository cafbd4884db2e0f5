use std::io;

use retry_runtime::retry;

const NONE: u32 = 0;

#[retry(transient = NONE, effect = "effectful")]
async fn charge(cents: u64) -> io::Result<()> {
    post(cents).await
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
