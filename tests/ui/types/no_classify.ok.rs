use retry_runtime::{Classify, retry};

#[derive(Debug, thiserror::Error, Classify)]
#[error("busy")]
#[classify(transient)]
struct Busy;

#[retry(effect = "pure")]
async fn fetch() -> Result<(), Busy> {
    Err(Busy)
}

fn main() {}
