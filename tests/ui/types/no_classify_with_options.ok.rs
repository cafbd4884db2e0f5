use retry_runtime::{Classify, Interrupted, Upstream, retry};

#[derive(Debug, thiserror::Error, Classify)]
#[error("busy")]
#[classify(transient)]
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
