use retry_runtime::retry;

#[retry(effect = "pure")]
fn fetch() -> String {
    String::new()
}

fn main() {}
