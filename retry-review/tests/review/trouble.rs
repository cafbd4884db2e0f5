//! A store that stops taking records. Each one must then be in the log, whole, and counted.

use std::{
    io,
    sync::{Arc, Barrier},
    thread,
    time::{Duration, Instant},
};

use retry_review::Guard;
use serde_json::json;

use crate::support::{Db, Log, days_ago, open, record, recovered, send, unstored_in};

fn wait_for_unstored(guard: &Guard, count: u64) {
    let started = Instant::now();
    while guard.unstored() < count {
        assert!(started.elapsed() < Duration::from_secs(60), "only {} gave up", guard.unstored());
        thread::sleep(Duration::from_millis(5));
    }
}

/// Holds up the writer after a commit that worked, until the result is dropped: it is the writer that
/// drops a stored record's subscriber.
fn stall_writer(db: &Db, guard: &Guard) -> impl Drop + use<> {
    struct Meet(Arc<Barrier>, usize);
    impl Drop for Meet {
        fn drop(&mut self) {
            (0..self.1).for_each(|_| _ = self.0.wait());
        }
    }
    let (barrier, lock) = (Arc::new(Barrier::new(2)), db.sql());
    let twice = Meet(barrier.clone(), 2);
    let subscriber = tracing_subscriber::fmt().with_writer(move || (&twice, io::sink()).1).finish();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    tracing::subscriber::with_default(subscriber, || send(guard, open("first")));
    drop(lock);
    barrier.wait();
    Meet(barrier, 1)
}

#[test]
fn a_brief_lock_loses_nothing() {
    let db = Db::absent();
    let guard = retry_review::install(&db.path).unwrap();
    let lock = db.sql();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    ["a", "b", "c"].into_iter().for_each(|key| send(&guard, open(key)));
    thread::sleep(Duration::from_millis(200));
    drop((lock, guard));
    assert_eq!(db.keys(&[]), ["a", "b", "c"]);
}

#[test]
fn a_long_lock_sends_records_to_the_log_and_the_store_then_recovers() {
    let (log, _capturing) = Log::capture();
    let db = Db::file_with([open("before")]);
    let lock = db.sql();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let guard = retry_review::install(&db.path).unwrap();
    assert_eq!(db.keys(&[]), ["before"], "readers are not locked out");

    let sent = [open("bidi \u{202e}"), recovered("fine", &days_ago(0))];
    sent.iter().for_each(|record| send(&guard, record.clone()));
    wait_for_unstored(&guard, 2);
    drop(lock);
    send(&guard, open("after"));
    drop(guard);

    let log = log.text();
    assert_eq!(unstored_in(&log), sent);
    assert!(log.contains("ERROR retry::review") && log.contains("database is locked"), "{log}");
    assert!(!log.contains('\u{202e}'));
    assert_eq!(db.keys(&[]), ["before", "after"]);
    assert!(db.text(&["tally"]).contains("2 records could not be stored"));
}

#[test]
fn a_store_that_is_only_behind_logs_late_records_and_still_takes_them() {
    let (log, _capturing) = Log::capture();
    let db = Db::absent();
    let guard = retry_review::install(&db.path).unwrap();
    let stalled = stall_writer(&db, &guard);
    (0..600).for_each(|n| send(&guard, open(&format!("key-{n}"))));
    thread::sleep(Duration::from_millis(2100));
    drop((stalled, guard));
    assert_eq!(db.keys(&[]).len(), 601);
    assert!(
        log.text().lines().any(|line| line.contains("not stored yet") && line.contains("key-599"))
    );
}

#[test]
fn the_queue_is_bounded() {
    let (log, _capturing) = Log::capture();
    let db = Db::absent();
    let guard = retry_review::install(&db.path).unwrap();
    send(&guard, record("k", json!({"tag": "x".repeat(65 << 20)})));
    assert_eq!(guard.unstored(), 1);
    assert!(log.text().contains("too many records are waiting"));
}

#[cfg(unix)]
#[test]
fn a_store_that_is_deleted_or_upgraded_in_use_takes_no_more() {
    let delete: fn(&Db) = |db| std::fs::remove_file(&db.path).unwrap();
    let upgrade: fn(&Db) = |db| db.sql().execute_batch("PRAGMA user_version = 3").unwrap();
    for (change, cause) in [(delete, "moved or deleted"), (upgrade, "version 3 is newer")] {
        let (log, _capturing) = Log::capture();
        let db = Db::absent();
        let guard = retry_review::install(&db.path).unwrap();
        change(&db);
        send(&guard, open("k"));
        drop(guard);
        assert_eq!(unstored_in(&log.text()).len(), 1);
        assert!(log.text().contains(cause), "{}", log.text());
    }
}

#[test]
fn a_command_that_is_locked_out_names_the_store() {
    let db = Db::file_with([open("a")]);
    let lock = db.sql();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let cause = "review.db\" as a review store: database is locked";
    db.refuses(&["resolve", "1", "--note", "x"], cause);
}
