use retry_runtime::retry;
use std::io;

#[retry(effect = "pure", hedge = "auto")]
pub async fn ask(mut chat: String) -> io::Result<()> {
    chat.push('?');
    Ok(())
}

fn main() {}
