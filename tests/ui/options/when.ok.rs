use std::io;

use retry_runtime::{Verdict, retry};

#[retry(classify = |_| Verdict::transient(), effect = "pure")]
async fn fetch() -> io::Result<()> {
    Ok(())
}

fn main() {}
