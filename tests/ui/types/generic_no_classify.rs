use retry_runtime::retry;

#[retry(effect = "pure")]
async fn fetch<E: std::fmt::Display>(error: fn() -> E) -> Result<(), E> {
    Err(error())
}

fn main() {}
