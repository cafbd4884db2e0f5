use std::io;

use retry_runtime::{Policy, retry};

#[retry(policy = Policy::new().transient(retries), effect = "pure")]
async fn fetch(retries: u32) -> io::Result<()> {
    Ok(())
}

fn main() {}
