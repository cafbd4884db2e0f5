use std::io;

use retry_runtime::retry;

#[retry(lend(log), effect = "idempotent")]
async fn put(log: Option<&mut Vec<u8>>) -> io::Result<()> {
    log.map(Vec::pop);
    Ok(())
}

fn main() {}
