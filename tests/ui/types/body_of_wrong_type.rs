use std::io;

use retry_runtime::retry;

#[retry(effect = "pure")]
async fn fetch() -> io::Result<u8> {
    let count = 1;
    count
}

fn main() {}
