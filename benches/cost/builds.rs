//! What the attribute costs the compiler, in crates of 200 generated functions.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::measure::best_times;

const FUNCTIONS: u64 = 200;

struct Library {
    name: &'static str,
    dependencies: &'static str,
    /// Items that all the functions share.
    shared: &'static str,
    /// One function, in which `NAME` and `BODY` are filled in.
    function: &'static str,
}

const LIBRARIES: [Library; 6] = [
    Library { name: "bare", dependencies: "", shared: "", function: "async fn NAME(service: &Service) -> Reply { BODY }" },
    Library {
        name: "retry-runtime",
        dependencies: "retry-runtime = { path = 'RUNTIME' }",
        shared: "impl retry_runtime::Classify for Busy { fn classify(&self) -> retry_runtime::Verdict { retry_runtime::Verdict::transient() } }",
        function: r#"#[retry_runtime::retry(transient = 3, jitter = "none", effect = "pure")] async fn NAME(service: &Service) -> Reply { BODY }"#,
    },
    Library {
        name: "retry-if",
        dependencies: "retry-if = '0.3'\ntokio = '1'\ntracing = { version = '0.1', default-features = false }",
        shared: "const BACKOFF: retry_if::ExponentialBackoffConfig = retry_if::ExponentialBackoffConfig {
                     max_retries: 3, t_wait: BASE, backoff: 2.0, t_wait_max: None, backoff_max: Some(MAX) };
                 fn is_transient(reply: &Reply) -> bool { reply.is_err() }",
        function: "#[retry_if::retry(BACKOFF, is_transient)] async fn NAME(service: &Service) -> Reply { BODY }",
    },
    Library {
        name: "backon",
        dependencies: "backon = '1'",
        shared: "use backon::{ExponentialBuilder, Retryable};
                 const BACKOFF: ExponentialBuilder = ExponentialBuilder::new().with_min_delay(BASE).with_max_delay(MAX).with_max_times(3);",
        function: "async fn NAME(service: &Service) -> Reply { (|| async { BODY }).retry(BACKOFF).await }",
    },
    Library {
        name: "tokio-retry",
        dependencies: "tokio-retry = '0.3'",
        shared: "fn backoff() -> impl Iterator<Item = Duration> {
                     tokio_retry::strategy::ExponentialBackoff::from_millis(2).factor(500).max_delay(MAX).take(3) }",
        function: "async fn NAME(service: &Service) -> Reply { tokio_retry::Retry::start(backoff(), || async { BODY }).await }",
    },
    Library {
        name: "tryhard",
        dependencies: "tryhard = '0.5'",
        shared: "",
        function: "async fn NAME(service: &Service) -> Reply {
                       tryhard::retry_fn(|| async { BODY }).retries(3).exponential_backoff(BASE).max_delay(MAX).await }",
    },
];

const PRELUDE: &str = r#"#![allow(warnings)]
use std::{hint::black_box, pin::Pin, task::Poll, time::Duration};
const BASE: Duration = Duration::from_secs(1);
const MAX: Duration = Duration::from_secs(30);
#[derive(Debug)] struct Busy(u32);
impl std::fmt::Display for Busy { fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result { f.write_str("busy") } }
type Reply = Result<u64, Busy>;
struct Service(u64);
impl Service {
    #[inline(never)] fn poll(&self, id: u64) -> Poll<Reply> { black_box(Poll::Ready(Ok(id + self.0))) }
    fn call(&self, id: u64) -> impl Future<Output = Reply> { std::future::poll_fn(move |_| self.poll(id)) }
}
fn keep<'a>(future: impl Future<Output = Reply> + 'a) { black_box::<Pin<Box<dyn Future<Output = Reply> + 'a>>>(Box::pin(future)); }
"#;

impl Library {
    /// Writes the crate, and returns its folder.
    fn write(&self, functions: u64) -> PathBuf {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cost").join(self.name);
        let runtime =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("retry-runtime").canonicalize().unwrap();
        let dependencies = self.dependencies.replace("RUNTIME", &runtime.to_string_lossy());
        let manifest = format!(
            "[package]\nname = 'subject'\nedition = '2024'\n[workspace]\n[dependencies]\n{dependencies}\n"
        );
        let define = |id| {
            self.function
                .replace("NAME", &format!("f{id}"))
                .replace("BODY", &format!("Ok(service.call({id}).await? + 1)"))
        };
        let definitions: Vec<_> = (0..functions).map(define).collect();
        let calls: Vec<_> = (0..functions).map(|id| format!("keep(f{id}(service));")).collect();
        let main =
            format!("fn main() {{ let service = black_box(&Service(1));\n{} }}", calls.join("\n"));
        fs::create_dir_all(folder.join("src")).unwrap();
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        fs::write(
            folder.join("src/main.rs"),
            [PRELUDE, self.shared, &definitions.join("\n"), &main].join("\n"),
        )
        .unwrap();
        folder
    }

    fn cargo(&self, functions: u64, arguments: &[&str]) -> PathBuf {
        let folder = self.write(functions);
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(arguments)
            .arg("--quiet")
            .current_dir(&folder)
            .env("CARGO_TARGET_DIR", "target")
            .env("CARGO_INCREMENTAL", "0");
        assert!(cargo.status().unwrap().success(), "{} did not build", self.name);
        folder
    }

    fn code_size(&self, functions: u64) -> u64 {
        let binary = self.cargo(functions, &["build", "--release"]).join("target/release/subject");
        let output = Command::new("size")
            .arg("-A")
            .arg(binary)
            .output()
            .expect("binutils is needed to measure code");
        String::from_utf8_lossy(&output.stdout)
            .lines()
            .find_map(|line| line.strip_prefix(".text")?.split_whitespace().next()?.parse().ok())
            .expect("the binary has a .text section")
    }
}

pub fn machine_code() {
    println!(
        "| | bytes for each further function | over bare | bytes for the first, over bare |\n|---|--:|--:|--:|"
    );
    let sizes = LIBRARIES.map(|library| {
        let first = library.code_size(1);
        (first, (library.code_size(1 + FUNCTIONS) - first) / FUNCTIONS)
    });
    for (library, (first, each)) in LIBRARIES.iter().zip(sizes) {
        println!(
            "| {} | {each} | {:+} | {:+} |",
            library.name,
            each - sizes[0].1,
            first - sizes[0].0
        );
    }
}

pub fn check_time() {
    // Writing the crate anew makes cargo check it again. The best round is not the first, which builds dependencies.
    print_times(7, |library| drop(library.cargo(FUNCTIONS, &["check"])));
}

pub fn clean_build_time() {
    print_times(2, |library| {
        library.cargo(1, &["clean"]);
        library.cargo(1, &["build"]);
    });
}

fn print_times(rounds: usize, run: impl FnMut(&Library)) {
    println!("| | seconds | against retry-if |\n|---|--:|--:|");
    let times = best_times(&LIBRARIES, rounds, run);
    for (library, time) in LIBRARIES.iter().zip(&times) {
        println!(
            "| {} | {:.2} | {:.2}x |",
            library.name,
            time.as_secs_f64(),
            time.div_duration_f64(times[2])
        );
    }
}
