use retry_runtime::Classify;

#[derive(Debug, thiserror::Error, Classify)]
enum Error {
    #[error("failed")]
    #[classify(throttled, retry_after = wait)]
    Busy { wait: u64 },
}

fn main() {
    let _ = <Error as Classify>::classify;
}
