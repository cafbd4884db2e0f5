use retry_runtime::Classify;

#[derive(Debug, thiserror::Error, Classify)]
enum Error {
    #[error("failed")]
    #[classify(transient)]
    Busy,
}

fn main() {
    let _ = <Error as Classify>::classify;
}
