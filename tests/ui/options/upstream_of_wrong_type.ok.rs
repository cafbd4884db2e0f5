use std::io;

use retry_runtime::{Upstream, retry};

#[retry(upstream = upstream, effect = "pure")]
async fn fetch(upstream: &Upstream) -> io::Result<()> {
    Ok(())
}

fn main() {}
