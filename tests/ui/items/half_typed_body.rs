use std::io;

use retry_runtime::retry;

#[retry(effect = "pure")]
async fn fetch(url: String) -> io::Result<usize> {
    let length = url.len() *;
    Ok(length)
}

fn main() {
    drop(fetch(String::new()));
}
