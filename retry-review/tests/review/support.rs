//! A store in a temporary directory, records to put in it, and the tool to read it with.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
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

    pub fn with(records: impl IntoIterator<Item = Value>) -> Self {
        let db = Self::absent();
        db.add(records);
        db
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

    /// Stalls whichever thread logs next, until the result is dropped.
    pub fn stall(&self) -> impl Drop {
        self.0.lock().unwrap()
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
