use std::io;

use retry_runtime::retry;

#[retry(pure)]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
