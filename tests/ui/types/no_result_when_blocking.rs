use retry_runtime::retry;

#[retry(effect = "pure")]
fn fetch() -> bool {
    true
}

fn main() {}
