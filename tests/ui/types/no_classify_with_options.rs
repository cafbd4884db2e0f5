use retry_runtime::{Interrupted, Upstream, retry};

#[derive(Debug, thiserror::Error)]
#[error("busy")]
struct Busy;

impl From<Interrupted> for Busy {
    fn from(_: Interrupted) -> Self {
        Self
    }
}

#[retry(upstream = upstream, effect = "pure")]
async fn fetch(upstream: &Upstream) -> Result<(), Busy> {
    Err(Busy)
}

fn main() {}
