use std::io;

use retry_runtime::retry;

#[retry(transient = 0, effect = "effectful")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
