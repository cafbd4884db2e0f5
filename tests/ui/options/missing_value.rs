use std::io;

use retry_runtime::retry;

#[retry(effect = "pure", transient =)]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
