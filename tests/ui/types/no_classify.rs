use retry_runtime::retry;

#[derive(Debug, thiserror::Error)]
#[error("busy")]
struct Busy;

#[retry(effect = "pure")]
async fn fetch() -> Result<(), Busy> {
    Err(Busy)
}

fn main() {}
