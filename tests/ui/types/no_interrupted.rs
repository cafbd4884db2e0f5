use retry_runtime::{Classify, Upstream, retry};

#[derive(Debug, thiserror::Error, Classify)]
enum Error {
    #[error("busy")]
    #[classify(transient)]
    Busy,
}

#[retry(timeout = "1s", upstream = upstream, on_retry = |_, _| {}, effect = "pure")]
async fn fetch(upstream: &Upstream) -> Result<(), Error> {
    Err(Error::Busy)
}

fn main() {}
