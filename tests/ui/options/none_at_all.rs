use std::io;

use retry_runtime::retry;

#[retry]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
