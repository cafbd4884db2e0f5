use std::io;

use retry_runtime::retry;

struct Client;

impl Client {
    #[retry(effect = "pure")]
    async fn fetch(&self) -> io::Result<()> {
        Ok(())
    }
}

fn main() {
    drop(Client.fetch());
}
