use std::io;

use retry_runtime::retry;

#[retry(classify = |_| true, effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
