//! Real calls. Sinks belong to a process, so each test runs its calls in copies of itself.

use std::{
    collections::BTreeSet,
    io::{self, Read},
    time::Duration,
};

use retry_runtime::{retry, testing};
use tokio::task::JoinSet;

use crate::support::{Db, copy, finish, returned, store_of_copy, unstored_in};

#[retry(transient = 1, effect = "effectful")]
async fn charge(idempotency_key: &str) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer for {idempotency_key}")))
}

#[retry(transient = 0, effect = "effectful", key = id)]
fn charge_blocking(id: &str) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer for {id}")))
}

#[retry(effect = "pure")]
async fn read() -> io::Result<()> {
    if attempt!().number() == 1 { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
}

/// Makes a call that ends in doubt, checks its result, and then tells the parent.
async fn fail(key: String) {
    let error = testing::no_wait(charge(&key)).await.unwrap_err();
    assert_eq!(error.to_string(), format!("no answer for {key}"));
    println!("\nreturned {key}");
}

#[tokio::test]
async fn writers_killed_in_mid_run_lose_no_call_that_returned() {
    if let Some(path) = store_of_copy() {
        let _guard = retry_review::install(path).unwrap();
        let mut tasks = JoinSet::new();
        for task in 0..8 {
            tasks.spawn(async move {
                for n in 0.. {
                    fail(format!("{}-{task}-{n}", std::process::id())).await;
                }
            });
        }
        tasks.join_all().await;
    }
    let db = Db::absent();
    let mut promised = Vec::new();
    for calls in [1, 40, 150] {
        for mut child in [copy(&db, ""), copy(&db, "")] {
            let mut keys = returned(child.stdout.take().unwrap());
            assert_eq!(keys.by_ref().take(calls).map(|key| promised.push(key)).count(), calls);
            child.kill().unwrap();
            child.wait().unwrap();
            promised.extend(keys);
        }
    }
    let stored = db.keys(&[]);
    let distinct: BTreeSet<_> = stored.iter().collect();
    assert_eq!(distinct.len(), stored.len());
    assert_eq!(promised.iter().find(|key| !distinct.contains(key)), None);
    let ended = db.keys(&["--outcome", "exhausted"]).len();
    assert_eq!(db.json(&["tally"])["spend"][0]["extra_attempts"], ended);
    assert_eq!(
        db.sql().query_one("PRAGMA integrity_check", [], |row| row.get(0)),
        Ok("ok".to_owned())
    );
}

#[tokio::test(start_paused = true)]
async fn a_call_is_committed_before_it_returns_even_on_a_paused_clock() {
    let Some(path) = store_of_copy() else {
        finish(copy(&Db::absent(), ""));
        return;
    };
    let _guard = retry_review::install(&path).unwrap();
    let db = rusqlite::Connection::open(path).unwrap();
    let stored = || db.query_one("SELECT count(*) FROM records", [], |row| row.get(0));
    for round in 1..=20 {
        charge(&format!("async-{round}")).await.unwrap_err();
        assert_eq!(stored(), Ok(2 * round - 1));
        charge_blocking(&format!("blocking-{round}")).unwrap_err();
        assert_eq!(stored(), Ok(2 * round));
    }
}

#[tokio::test]
async fn processes_that_create_the_store_at_once_share_it() {
    if let Some(path) = store_of_copy() {
        println!("\nreturned ready");
        io::stdin().read_to_end(&mut Vec::new()).unwrap();
        let _guard = retry_review::install(path).unwrap();
        fail(std::process::id().to_string()).await;
        return testing::no_wait(read()).await.unwrap();
    }
    for _ in 0..5 {
        let db = Db::new();
        let mut children: Vec<_> = (0..8).map(|_| copy(&db, "")).collect();
        children.iter_mut().for_each(|child| drop(returned(child.stdout.as_mut().unwrap()).next()));
        children.iter_mut().for_each(|child| drop(child.stdin.take()));
        children.into_iter().for_each(|child| assert_eq!(finish(child), ""));
        assert_eq!(db.keys(&[]).len(), 8);
        assert_eq!(db.json(&["list", "--all"]).as_array().unwrap().len(), 16);
    }
}

#[tokio::test]
async fn a_full_store_sends_the_rest_to_standard_error() {
    const CALLS: usize = 60;
    if let Some(path) = store_of_copy() {
        let guard = retry_review::install(path).unwrap();
        for n in 0..CALLS {
            fail(n.to_string()).await;
        }
        return eprintln!("counted {}", guard.unstored());
    }
    let db = Db::absent();
    let errors = finish(copy(&db, "trap '' XFSZ; ulimit -f 400"));
    let logged = unstored_in(&errors);
    let mut keys = db.keys(&[]);
    assert!(!keys.is_empty() && !logged.is_empty(), "{errors}");
    assert!(errors.contains(&format!("counted {}\n", logged.len())));
    keys.extend(logged.iter().map(|record| record["idempotency_key"].as_str().unwrap().to_owned()));
    keys.sort_by_key(|key| key.parse::<usize>().unwrap());
    // An effect whose record was logged is never struck out.
    keys.dedup();
    assert_eq!(keys, (0..CALLS).map(|n| n.to_string()).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_locked_store_holds_calls_back_but_not_the_executor() {
    const CALLS: u64 = 1500;
    let Some(path) = store_of_copy() else {
        assert_eq!(unstored_in(&finish(copy(&Db::absent(), ""))).len() as u64, CALLS);
        return;
    };
    let guard = retry_review::install(&path).unwrap();
    let lock = rusqlite::Connection::open(path).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut calls: JoinSet<_> = (0..CALLS).map(|n| fail(n.to_string())).collect();
    tokio::time::sleep(Duration::from_millis(50)).await;
    assert!(calls.try_join_next().is_none(), "this task runs while the calls wait");
    calls.join_all().await;
    assert_eq!(guard.unstored(), CALLS, "each was logged before its call returned");
}

#[tokio::test]
async fn only_a_guard_that_was_used_uninstalls_and_no_record_is_stored_twice() {
    if let Some(path) = store_of_copy() {
        let _ = retry_review::install(&path).unwrap();
        fail("slip".into()).await;
        let guards = [(); 2].map(|()| retry_review::install(&path).unwrap());
        fail("twice".into()).await;
        drop(guards);
        return fail("after".into()).await;
    }
    let db = Db::absent();
    assert_eq!(finish(copy(&db, "")), "");
    assert_eq!(db.keys(&[]), ["slip", "twice"]);
}

#[tokio::test]
async fn a_hung_store_sends_records_to_the_log_and_lets_the_process_end() {
    const HANG: &str = "CREATE TRIGGER hang BEFORE INSERT ON records BEGIN SELECT count(*) FROM
        (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n); END";
    if let Some(path) = store_of_copy() {
        let guard = retry_review::install(path).unwrap();
        let queued = async {
            tokio::time::sleep(Duration::from_millis(200)).await;
            testing::no_wait(read()).await.unwrap();
            fail("queued".into()).await;
        };
        tokio::join!(fail("being written".into()), queued);
        if guard.unstored() < 2 {
            eprintln!("a call returned before its record was logged");
            std::process::exit(1);
        }
        return;
    }
    let db = Db::file_with([crate::support::open("before")]);
    db.sql().execute_batch(HANG).unwrap();
    let errors = finish(copy(&db, ""));
    assert_eq!(unstored_in(&errors).len(), 3, "{errors}");
    assert!(errors.contains("does not answer") && errors.contains("no answer for being written"));
}

#[cfg(all(unix, feature = "metrics"))]
#[tokio::test]
async fn unstored_records_have_a_metric() {
    use std::sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    };

    use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};

    struct Unstored(Arc<AtomicU64>);
    impl metrics::Recorder for Unstored {
        fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
            let is_ours = key.name() == "retry_unstored_total";
            if is_ours { Counter::from_arc(self.0.clone()) } else { Counter::noop() }
        }
        fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
            Gauge::noop()
        }
        fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
            Histogram::noop()
        }
        fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    }

    let Some(path) = store_of_copy() else {
        assert_eq!(unstored_in(&finish(copy(&Db::absent(), ""))).len(), 1);
        return;
    };
    let count = Arc::<AtomicU64>::default();
    metrics::set_global_recorder(Unstored(Arc::clone(&count))).unwrap();
    let _guard = retry_review::install(&path).unwrap();
    fail("stored".into()).await;
    std::fs::remove_file(path).unwrap();
    fail("logged".into()).await;
    assert_eq!(count.load(SeqCst), 1);
}
