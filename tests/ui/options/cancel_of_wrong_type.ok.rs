use std::io;

use retry_runtime::retry;
use tokio_util::sync::CancellationToken;

#[retry(cancel = stop, effect = "pure")]
async fn fetch(stop: CancellationToken) -> io::Result<()> {
    Ok(())
}

fn main() {}
