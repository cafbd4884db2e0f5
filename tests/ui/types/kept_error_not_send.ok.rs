use retry_runtime::retry;

#[retry(report = "first", effect = "pure")]
async fn fetch() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    Ok(())
}

fn spawn(_: impl Future + Send) {}

fn main() {
    spawn(fetch());
}
