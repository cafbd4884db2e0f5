use std::io;

use retry_runtime::retry;

#[retry(crate = my_runtime, effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
