use std::io;

use retry_runtime::retry;

#[retry(effect = "harmless")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
