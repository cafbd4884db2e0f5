use std::io;

use retry_runtime::retry;

#[retry(effect = "pure")]
async fn upload(_queue: &mut Vec<u8>) -> io::Result<()> {
    _queue.clear();
    Ok(())
}

fn main() {}
