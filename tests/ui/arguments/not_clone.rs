use std::io;

use retry_runtime::retry;

struct Upload(Vec<u8>);

#[retry(effect = "idempotent")]
async fn put(body: Upload) -> io::Result<()> {
    drop(body);
    Ok(())
}

fn main() {}
