use retry_runtime::retry;

#[retry(effect = "pure")]
async fn fetch() {
    println!("fetched");
}

fn main() {}
