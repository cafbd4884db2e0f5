use std::io;

use retry_runtime::retry;

struct Upload(Vec<u8>);

#[retry(effect = "idempotent")]
async fn put(bodies: Vec<Upload>) -> io::Result<()> {
    drop(bodies);
    Ok(())
}

fn main() {}
