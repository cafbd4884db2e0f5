use std::io;

use retry_runtime::retry;

#[retry(transeint = 3, base_delay = 250, effect = "effectful")]
async fn charge(cents: u64) -> io::Result<u64> {
    Ok(cents)
}

fn main() {
    drop(charge(1));
}
