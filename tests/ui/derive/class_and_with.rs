use retry_runtime::Classify;

#[derive(Debug, thiserror::Error, Classify)]
enum Error {
    #[error("failed")]
    #[classify(transient, with = retry_runtime::by_source)]
    Io(std::io::Error),
}

fn main() {
    let _ = <Error as Classify>::classify;
}
