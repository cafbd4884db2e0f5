use retry_runtime::Classify;

#[derive(Debug, thiserror::Error, Classify)]
enum Error {
    #[error("failed")]
    #[classify(retry_after = wait)]
    Busy { wait: std::time::Duration },
}

fn main() {
    let _ = <Error as Classify>::classify;
}
