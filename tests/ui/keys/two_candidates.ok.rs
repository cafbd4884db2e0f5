use std::io;

use retry_runtime::{IdempotencyKey, retry};

#[retry(key = own, effect = "effectful")]
async fn charge(own: &IdempotencyKey, parent: &IdempotencyKey) -> io::Result<()> {
    post((own, parent)).await
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
