use std::io;

use retry_runtime::retry;

#[retry(effect = "pure", key = url.)]
async fn fetch(url: String) -> io::Result<usize> {
    Ok(url.len())
}

fn main() {
    drop(fetch(String::new()));
}
