//! The `retry-review` tool.

fn main() -> std::process::ExitCode {
    retry_review::cli::main()
}
