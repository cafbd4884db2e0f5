use retry_runtime::retry;

#[retry(effect = "pure")]
async fn fetch() -> &'static str {
    "text"
}

fn main() {}
