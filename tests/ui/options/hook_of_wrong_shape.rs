use std::io;

use retry_runtime::retry;

#[retry(on_retry = |error| println!("{error}"), effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
