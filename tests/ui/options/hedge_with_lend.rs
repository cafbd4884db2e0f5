use retry_runtime::retry;
use std::io;

#[retry(effect = "pure", hedge = "auto", lend(chat))]
pub async fn ask(chat: &mut String) -> io::Result<()> {
    chat.push('?');
    Ok(())
}

fn main() {}
