//! A store, records to put in it, and the tool to read it with. Under `scripts/with-services.sh`, a
//! store that need not be a file is a database of its own.

#![allow(dead_code, reason = "each test program uses a part")]

use std::{
    env,
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread,
};

use jiff::{SignedDuration, Timestamp};
use retry_review::Guard;
use retry_runtime::review::{Receipt, Sink};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Db {
    pub dir: TempDir,
    pub path: PathBuf,
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Db {
    pub fn absent() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { path: dir.path().join("review.db"), dir }
    }

    pub fn new() -> Self {
        let mut db = Self::absent();
        if let Some(server) = server() {
            let name = db
                .dir
                .path()
                .file_name()
                .unwrap()
                .to_str()
                .unwrap()
                .replace('.', "db")
                .to_lowercase();
            on_server(&server, &format!("CREATE DATABASE {name}"));
            db.path = format!("{}/{name}", server.rsplit_once('/').unwrap().0).into();
        }
        db
    }

    pub fn with(records: impl IntoIterator<Item = Value>) -> Self {
        let db = Self::new();
        db.add(records);
        db
    }

    pub fn file_with(records: impl IntoIterator<Item = Value>) -> Self {
        let db = Self::absent();
        db.add(records);
        db
    }

    pub fn url(&self) -> Option<&str> {
        self.path.to_str().filter(|path| path.starts_with("postgres://"))
    }

    pub fn execute(&self, sql: &str) {
        match self.url() {
            Some(url) => on_server(url, &format!("SET search_path = retry_review; {sql}")),
            None => self.sql().execute_batch(sql).unwrap(),
        }
    }

    /// As if every process had been silent for so long.
    pub fn pass_seconds(&self, seconds: u32) {
        self.execute(&format!("UPDATE processes SET seen_ms = seen_ms - {seconds}000"));
    }

    /// The open items, each as "function key count", and then whether it is in doubt.
    pub fn jobs(&self) -> Vec<String> {
        let line = |item: &Value| {
            let doubt = if item["in_doubt"] == true { " doubt" } else { "" };
            let key = item["idempotency_key"].as_str().unwrap_or("-");
            format!("{} {key} {}{doubt}", item["function"].as_str().unwrap(), item["count"])
        };
        let mut jobs: Vec<_> = self.json(&["list"]).as_array().unwrap().iter().map(line).collect();
        jobs.sort();
        jobs
    }

    pub fn add(&self, records: impl IntoIterator<Item = Value>) {
        let guard = retry_review::install(&self.path).unwrap();
        records.into_iter().for_each(|record| send(&guard, record));
    }

    pub fn sql(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(&self.path).unwrap()
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        let output = tool(&self.path).args(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn text(&self, arguments: &[&str]) -> String {
        let ran = self.run(arguments);
        assert_eq!(ran.code, 0, "{arguments:?}: {}", ran.err);
        ran.out
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[arguments, &["--json"]].concat())).unwrap()
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &[&str], cause: &str) {
        let ran = self.run(arguments);
        assert!(matches!(ran.code, 1 | 2), "{arguments:?} gave {}", ran.code);
        assert!(ran.err.contains(cause), "{arguments:?}: {}", ran.err);
    }

    /// The keys that `list` prints with these options.
    #[track_caller]
    pub fn keys(&self, options: &[&str]) -> Vec<String> {
        let items = self.json(&[&["list"], options].concat());
        let items = items.as_array().unwrap().iter();
        items.map(|item| item["idempotency_key"].as_str().unwrap().to_owned()).collect()
    }
}

pub fn tool(path: &Path) -> Command {
    let mut tool = Command::new(env!("CARGO_BIN_EXE_retry-review"));
    tool.env_remove("CLICOLOR_FORCE").arg("--db").arg(path);
    tool
}

pub fn send(guard: &Guard, record: Value) {
    guard.accept(&serde_json::from_value(record).unwrap(), Receipt::default());
}

pub fn days_ago(days: i64) -> String {
    format!("{:.3}", Timestamp::now() - SignedDuration::from_hours(24 * days))
}

pub fn failure(attempt: u32, class: &str) -> Value {
    json!({"attempt": attempt, "class": class, "tag": "http_504", "message": "gateway timeout",
           "took_ms": 30, "waited_ms": 400})
}

/// An open item, with some fields changed.
pub fn record(key: &str, changes: Value) -> Value {
    let mut record = json!({
        "function": "billing::charge", "effect": "effectful", "started_at": days_ago(0),
        "outcome": "exhausted", "needs_review": true, "in_doubt": false, "idempotency_key": key,
        "tag": "http_504", "attempt_count": 1, "failures": [failure(1, "transient")],
    });
    record.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    record
}

pub fn open(key: &str) -> Value {
    record(key, json!({}))
}

pub fn recovered(key: &str, started_at: &str) -> Value {
    record(
        key,
        json!({"outcome": "recovered", "needs_review": false, "attempt_count": 2, "started_at": started_at}),
    )
}

/// What is logged on this thread's behalf.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    pub fn capture() -> (Self, tracing::subscriber::DefaultGuard) {
        let log = Self::default();
        let writer = log.clone();
        let subscriber = tracing_subscriber::fmt().with_writer(move || writer.clone()).finish();
        (log, tracing::subscriber::set_default(subscriber))
    }

    pub fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The records that `log` says could not be stored.
pub fn unstored_in(log: &str) -> Vec<Value> {
    let lines = log.lines().filter(|line| line.contains("could not be stored"));
    lines
        .map(|line| serde_json::from_str(line.split_once(" record=").unwrap().1).unwrap())
        .collect()
}

const STORE: &str = "RETRY_REVIEW_TEST_STORE";

/// The store to write to, if this process is a copy.
pub fn store_of_copy() -> Option<PathBuf> {
    env::var_os(STORE).map(PathBuf::from)
}

/// Runs the current test again in another process, after the shell commands in `setup`.
pub fn copy(db: &Db, setup: &str) -> Child {
    Command::new("sh")
        .args(["-c", &format!("{setup}\nexec \"$@\""), "sh"])
        .arg(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture", "--include-ignored"])
        .env(STORE, &db.path)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Waits for a copy to pass, and gives what it wrote to standard error.
pub fn finish(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{errors}");
    errors
}

pub fn returned(output: impl Read) -> impl Iterator<Item = String> {
    let lines = BufReader::new(output).lines().map(Result::unwrap);
    lines.filter_map(|line| line.strip_prefix("returned ").map(str::to_owned))
}

pub fn server() -> Option<String> {
    env::var("RETRY_TEST_POSTGRES").ok().filter(|_| cfg!(feature = "postgres"))
}

#[track_caller]
pub fn on_server(url: &str, sql: &str) {
    let output = Command::new("psql")
        .args(["-Xq", "-v", "ON_ERROR_STOP=1", "-c", sql, url])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

pub fn signal(child: &Child, name: &str) {
    let status = Command::new("sh").arg("-c").arg(format!("kill -{name} {}", child.id())).status();
    assert!(status.unwrap().success());
}
