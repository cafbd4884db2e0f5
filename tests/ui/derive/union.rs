use retry_runtime::Classify;

#[derive(Classify)]
union Error {
    _code: u8,
}

fn main() {
    let _ = <Error as Classify>::classify;
}
