use std::io;

use retry_runtime::retry;

#[derive(Clone)]
struct Order {
    id: u64,
    cents: u64,
}

#[retry(key = order.uid, effect = "effectful")]
async fn charge(order: &Order) -> io::Result<()> {
    post(order).await
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
