use std::io;

use retry_runtime::retry;

#[derive(Clone)]
struct Order {
    id: u64,
    cents: u64,
}

#[retry(key = order.id, effect = "effectful")]
async fn charge(mut order: Order) -> io::Result<()> {
    order.id += 1;
    post(order).await
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
