use std::io;

use retry_runtime::retry;

#[derive(Clone)]
struct Order {
    id: u64,
    is_sent: bool,
}

impl Order {
    #[retry(key = self.id, effect = "effectful")]
    async fn charge(mut self) -> io::Result<()> {
        self.is_sent = true;
        post((self.id, self.is_sent)).await
    }
}

async fn post(_: impl Sized) -> io::Result<()> {
    Ok(())
}

fn main() {}
