use std::io;

use retry_runtime::retry;

#[retry(repairable = 1, effect = "pure")]
async fn ask() -> io::Result<String> {
    Ok(String::new())
}

fn main() {
    drop(ask());
    compile_error!("trybuild pins a warning only beside an error");
}
