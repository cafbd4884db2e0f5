use std::io;

use retry_runtime::retry;

#[retry(when = |error| error.is_timeout(), effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
