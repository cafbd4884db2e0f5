use retry_runtime::Classify;

#[derive(Debug, thiserror::Error, Classify)]
enum Error {
    #[error("failed")]
    #[classify(transient)]
    Busy(u8),
}

fn main() {
    let _ = <Error as Classify>::classify;
}
