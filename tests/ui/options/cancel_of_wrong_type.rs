use std::io;

use retry_runtime::retry;

#[retry(cancel = stop, effect = "pure")]
async fn fetch(stop: bool) -> io::Result<()> {
    Ok(())
}

fn main() {}
