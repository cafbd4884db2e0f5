use std::io;

use retry_runtime::retry;

#[derive(Clone)]
struct Request(String);

impl Request {
    #[retry(effect = "pure")]
    async fn send(self) -> io::Result<String> {
        Ok(self.0)
    }
}

fn main() {}
