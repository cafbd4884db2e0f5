use std::io;

use retry_runtime::retry;

#[retry(effect = "pure")]
struct Client;

#[retry(effect = "pure")]
async fn fetch(_: &Client) -> io::Result<()> {
    Ok(())
}

fn main() {}
