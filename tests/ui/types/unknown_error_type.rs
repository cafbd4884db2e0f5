use retry_runtime::retry;

#[retry(effect = "pure")]
async fn fetch() -> Result<(), Eror> {
    Ok(())
}

fn main() {}
