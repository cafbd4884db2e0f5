use std::io;

use retry_runtime::retry;

struct Client;

#[retry(effect = "pure")]
async fn fetch(_: &Client) -> io::Result<()> {
    Ok(())
}

fn main() {}
