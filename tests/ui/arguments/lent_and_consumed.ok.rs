use std::io;

use retry_runtime::retry;

struct Upload;

fn send<T>(_: T) -> io::Result<()> {
    Ok(())
}

#[retry(lend(body), effect = "idempotent")]
async fn put(body: Upload) -> io::Result<()> {
    send(&body)
}

fn main() {}
