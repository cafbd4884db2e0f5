use std::io;

use retry_runtime::retry;
use tokio_util::sync::CancellationToken;

#[retry(cancel = token, effect = "pure")]
fn fetch(token: &CancellationToken) -> io::Result<()> {
    Ok(())
}

fn main() {}
