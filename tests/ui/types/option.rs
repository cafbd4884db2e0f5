use retry_runtime::retry;

#[retry(effect = "pure")]
async fn fetch() -> Option<u8> {
    Some(1)
}

fn main() {}
