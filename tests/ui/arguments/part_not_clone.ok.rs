use std::io;

use retry_runtime::retry;

#[derive(Clone)]
struct Upload(Vec<u8>);

#[retry(effect = "idempotent")]
async fn put((id, body): (u8, Upload)) -> io::Result<()> {
    drop((id, body));
    Ok(())
}

fn main() {}
