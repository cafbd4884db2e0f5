use std::io;

use retry_runtime::{IdempotencyKey, retry};

#[async_trait::async_trait]
trait Billing {
    #[retry(effect = "effectful")]
    async fn charge(&self, idempotency_key: IdempotencyKey) -> io::Result<String> {
        Ok(idempotency_key.to_string())
    }
}

fn main() {}
