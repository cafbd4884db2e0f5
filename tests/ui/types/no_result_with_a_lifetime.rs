use retry_runtime::retry;

#[retry(effect = "pure")]
async fn fetch(text: &str) -> std::str::Chars<'_> {
    text.chars()
}

fn main() {}
