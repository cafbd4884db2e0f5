use std::io;

use retry_runtime::{Upstream, retry};

#[retry(upstream = upstream, cost = text.len() / 4, effect = "pure")]
async fn embed(upstream: &Upstream, text: &str) -> io::Result<usize> {
    Ok(text.len())
}

fn main() {}
