use std::io;

use retry_runtime::retry;

#[retry(key = order.1, effect = "effectful")]
async fn charge(order: &(f64, u64)) -> io::Result<()> {
    post(order).await
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
