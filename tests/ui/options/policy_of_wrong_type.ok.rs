use std::io;

use retry_runtime::{Policy, retry};

#[retry(policy = policy, effect = "pure")]
async fn fetch(policy: Policy) -> io::Result<()> {
    Ok(())
}

fn main() {}
