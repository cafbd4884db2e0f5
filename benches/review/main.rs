//! The review store's speed: `cargo bench --bench review`.
//!
//! The files go under `target`, because a temporary directory may be in memory. To time PostgreSQL too:
//! `RETRY_TEST_FSYNC=on scripts/with-services.sh cargo bench --features databases --bench review`.

mod intents;

use std::{
    env, fs,
    io::{self, Write},
    path::Path,
    process::{Command, ExitCode, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use retry_runtime::{
    retry,
    review::{Receipt, Sink},
};
use serde_json::json;
use tokio::task::JoinSet;

/// Set in a copy of this program that is to act as the tool.
const AS_TOOL: &str = "RETRY_REVIEW_BENCH_TOOL";
const RECORDS: u64 = 1_000_000;

#[retry(transient = 0, effect = "effectful", key = order)]
async fn charge(order: u64) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer for order {order}")))
}

fn main() -> Result<ExitCode> {
    if env::var_os(AS_TOOL).is_some() {
        let status = retry_review::cli::main();
        let memory = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let peak = memory.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        eprint!("{}", peak.map_or("unknown", str::trim));
        return Ok(status);
    }
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let runtime = tokio::runtime::Runtime::new()?;
    println!("one 4 KiB write and fsync: {:.2?}", fsync_time(&dir.path().join("probe"))?);
    println!("\nSQLite");
    runtime.block_on(intents::beside_sqlite_table(dir.path()))?;
    time_store(&runtime, &dir.path().join("records.db"), &dir.path().join("million.db"))?;
    #[cfg(feature = "databases")]
    if let Ok(url) = env::var("RETRY_TEST_POSTGRES") {
        println!("\nPostgreSQL");
        let [effects, records, million] = runtime.block_on(intents::new_databases(&url))?;
        runtime.block_on(intents::beside_postgres_table(&effects))?;
        time_store(&runtime, records.as_ref(), million.as_ref())?;
    }
    Ok(ExitCode::SUCCESS)
}

fn time_store(runtime: &tokio::runtime::Runtime, small: &Path, large: &Path) -> Result<()> {
    for tasks in [100, 1] {
        runtime.block_on(write_during(small, tasks, || {
            std::thread::sleep(Duration::from_secs(3));
            Ok(())
        }))?;
    }
    fill(large)?;
    let size = fs::metadata(large).map(|file| format!(": {} MB", file.len() / 1_000_000));
    println!("{RECORDS} open items{}", size.unwrap_or_default());
    for command in [
        "tally",
        "list --function step3 --tag tag7",
        "list --tag tag7 --since 2026-12-01",
        "list --function step3",
        "list --function step3 --outcome exhausted --keys",
        "list --key order-765432",
        "list",
    ] {
        run_tool(large, command)?;
    }
    runtime.block_on(write_during(large, 100, || {
        run_tool(large, "resolve --function step3 --note done")?;
        run_tool(large, "prune --older-than 0s")
    }))
}

fn fsync_time(path: &Path) -> Result<Duration> {
    let mut file = fs::File::create(path)?;
    let started = Instant::now();
    for _ in 0..100 {
        file.write_all(&[1; 4096])?;
        file.sync_all()?;
    }
    Ok(started.elapsed() / 100)
}

/// Makes calls that need review, one after another in each task, for as long as `work` takes.
async fn write_during(path: &Path, tasks: u64, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let guard = retry_review::install(path)?;
    let done = Arc::new(AtomicBool::new(false));
    let started = Instant::now();
    let caller = |done: Arc<AtomicBool>| async move {
        let mut waits = Vec::new();
        while !done.load(Relaxed) {
            let started = Instant::now();
            assert!(charge(rand::random()).await.is_err());
            waits.push(started.elapsed());
        }
        waits
    };
    let callers: JoinSet<_> = (0..tasks).map(|_| caller(Arc::clone(&done))).collect();
    let worked = work();
    done.store(true, Relaxed);
    let mut waits = callers.join_all().await.concat();
    let rate = waits.len() as f64 / started.elapsed().as_secs_f64();
    waits.sort();
    let (median, longest) = (waits[waits.len() / 2], waits[waits.len() - 1]);
    ensure!(guard.unstored() == 0, "{} records went to the log", guard.unstored());
    println!(
        "{tasks} writing: {rate:.0} durable records/s, median wait {median:.2?}, longest {longest:.2?}"
    );
    worked
}

/// A year of calls to 20 functions, with 10 tags. All are open, which is the most work for `list`.
fn fill(path: &Path) -> Result<()> {
    const AT_ONCE: u64 = 5_000;
    for first in (0..RECORDS).step_by(AT_ONCE as usize) {
        let guard = retry_review::install(path)?;
        for n in first..first + AT_ONCE {
            let day = n * 12 * 28 / RECORDS;
            let tag = format!("tag{}", n / 20 % 10);
            let failures = [1, 2].map(|attempt| {
                json!({"attempt": attempt, "class": "transient", "tag": tag, "took_ms": 30,
                       "waited_ms": 412, "message": "the gateway did not answer in time"})
            });
            let record = json!({
                "function": format!("service::step{}", n % 20), "effect": "effectful",
                "started_at": format!("2026-{:02}-{:02}T12:00:00Z", day / 28 + 1, day % 28 + 1),
                "outcome": "exhausted", "needs_review": true, "in_doubt": n % 97 == 0, "tag": tag,
                "idempotency_key": format!("order-{n}"), "attempt_count": 2, "failures": failures,
            });
            guard.accept(&serde_json::from_value(record)?, Receipt::default());
        }
        ensure!(guard.unstored() == 0, "the store refused records");
    }
    Ok(())
}

fn run_tool(path: &Path, command: &str) -> Result<()> {
    let started = Instant::now();
    let mut tool = Command::new(env::current_exe()?);
    tool.env(AS_TOOL, "1").arg("--db").arg(path).args(command.split(' '));
    let output = tool.stdin(Stdio::null()).output()?;
    let (took, peak) = (started.elapsed(), String::from_utf8(output.stderr)?);
    let peak = peak.lines().last().unwrap_or_default();
    ensure!(output.status.success(), "`{command}` failed: {peak}");
    let lines = output.stdout.iter().filter(|byte| **byte == b'\n').count();
    println!("{command}: {took:.2?}, {lines} lines, peak memory {peak}");
    Ok(())
}
