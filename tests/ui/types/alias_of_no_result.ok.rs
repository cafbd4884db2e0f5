use std::io;

use retry_runtime::retry;

type Reply = io::Result<u8>;

#[retry(effect = "pure")]
async fn fetch() -> Reply {
    Ok(1)
}

fn main() {}
