use retry_runtime::Classify;

#[derive(Debug, thiserror::Error, Classify)]
enum Error {
    #[error("failed")]
    Parse(#[from] std::num::ParseIntError),
}

fn main() {
    let _ = <Error as Classify>::classify;
}
