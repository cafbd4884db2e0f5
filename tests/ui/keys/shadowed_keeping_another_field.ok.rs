use std::io;

use retry_runtime::retry;

#[derive(Clone)]
struct Order {
    id: u32,
    cents: u64,
}

#[retry(key = order.id, effect = "effectful")]
async fn charge(order: Order) -> io::Result<()> {
    let cents = order.cents;
    post((order.id, cents)).await
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
