use std::io;

use retry_runtime::retry;
use tokio_util::sync::CancellationToken;

#[retry(cancle = token, effect = "pure")]
async fn fetch(token: &CancellationToken) -> io::Result<()> {
    Ok(())
}

fn main() {}
