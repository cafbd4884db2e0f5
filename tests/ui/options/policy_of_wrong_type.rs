use std::io;

use retry_runtime::retry;

#[retry(policy = policy, effect = "pure")]
async fn fetch(policy: u32) -> io::Result<()> {
    Ok(())
}

fn main() {}
