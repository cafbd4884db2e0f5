use std::io;

use retry_runtime::retry;

struct Pages(u32);

impl Pages {
    #[retry(effect = "pure")]
    async fn next(&mut self) -> io::Result<u32> {
        self.0 += 1;
        Ok(self.0)
    }
}

fn main() {}
