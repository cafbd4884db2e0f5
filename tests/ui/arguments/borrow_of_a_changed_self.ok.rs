use std::io;

use retry_runtime::retry;

struct Pages(String);

impl Pages {
    #[retry(lend(self), effect = "pure")]
    async fn next(&mut self) -> io::Result<String> {
        self.0.push('.');
        Ok(self.0.clone())
    }
}

fn main() {}
