use retry_runtime::{Verdict, retry};

#[retry(effect = "pure", classify = |_| Verdict::deterministic())]
fn count(text: &str) -> Result<u8, std::num::ParseIntError> {
    text.parse()
}

fn main() {}
