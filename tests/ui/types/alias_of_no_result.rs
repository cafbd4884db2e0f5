use retry_runtime::retry;

type Reply = Option<u8>;

#[retry(effect = "pure")]
async fn fetch() -> Reply {
    Some(1)
}

fn main() {}
