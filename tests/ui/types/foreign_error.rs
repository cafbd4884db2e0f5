use retry_runtime::retry;

#[retry(effect = "pure")]
fn count(text: &str) -> Result<u8, std::num::ParseIntError> {
    text.parse()
}

fn main() {}
