use std::io;

use retry_runtime::retry;

#[retry(effect = "pure")]
async fn fetch(text: &str) -> io::Result<std::str::Chars<'_>> {
    Ok(text.chars())
}

fn main() {}
