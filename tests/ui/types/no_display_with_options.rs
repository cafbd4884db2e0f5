use retry_runtime::{Verdict, retry};

struct Busy;

#[retry(classify = |_| Verdict::transient(), on_retry = |_, _| {}, effect = "pure")]
async fn fetch() -> Result<(), Busy> {
    Err(Busy)
}

fn main() {}
