use std::io;

use retry_runtime::retry;

#[async_trait::async_trait]
trait Pages {
    fn turn(&mut self) -> io::Result<u32>;

    #[retry(effect = "pure")]
    async fn next(&mut self) -> io::Result<u32> {
        self.turn()
    }
}

fn main() {}
