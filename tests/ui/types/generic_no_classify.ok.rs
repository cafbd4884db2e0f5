use retry_runtime::{Classify, retry};

#[retry(effect = "pure")]
async fn fetch<E: std::fmt::Display + Classify>(error: fn() -> E) -> Result<(), E> {
    Err(error())
}

fn main() {}
