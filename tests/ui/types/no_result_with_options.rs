use retry_runtime::{Upstream, retry};

#[retry(timeout = "1s", upstream = upstream, effect = "pure")]
async fn fetch(upstream: &Upstream) -> u8 {
    1
}

fn main() {}
