use std::io;

use retry_runtime::retry;

#[retry(effect = "idempotent")]
async fn put(reader: &mut impl io::Read) -> io::Result<()> {
    reader.read_exact(&mut [0])
}

fn main() {}
