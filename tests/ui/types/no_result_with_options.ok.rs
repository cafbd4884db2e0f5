use std::io;

use retry_runtime::{Upstream, retry};

#[retry(timeout = "1s", upstream = upstream, effect = "pure")]
async fn fetch(upstream: &Upstream) -> io::Result<u8> {
    Ok(1)
}

fn main() {}
