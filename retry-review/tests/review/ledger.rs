//! Effects that are in flight when their process ends, or falls silent.

use std::{
    future::pending,
    io::{self, Read},
    process::Child,
    thread,
    time::{Duration, Instant},
};

use retry_runtime::{Effect, Retrier, retry};
use tokio::{sync::Barrier, time::sleep};

use crate::support::{Db, copy, finish, returned, signal, store_of_copy};

#[retry(name = "charge", effect = "effectful", key = id)]
async fn charge(id: &str, work: &impl AsyncFn()) -> io::Result<()> {
    let _ = id;
    work().await;
    Ok(())
}

#[retry(name = "mail", effect = "at_most_once", key = _id)]
async fn mail(_id: &str, work: &impl AsyncFn()) -> io::Result<()> {
    work().await;
    Ok(())
}

#[retry(name = "checkout", effect = "idempotent", key = order)]
async fn checkout(order: &str, then: &impl AsyncFn()) -> io::Result<()> {
    charge(&format!("{order}-charge"), &async || {}).await?;
    then().await;
    Ok(())
}

async fn say_ready() {
    println!("\nreturned ready");
}

async fn hang() {
    say_ready().await;
    pending().await
}

async fn until_told() {
    say_ready().await;
    tokio::task::spawn_blocking(|| io::stdin().read_to_end(&mut Vec::new()))
        .await
        .unwrap()
        .unwrap();
}

fn ready(db: &Db, times: usize) -> Child {
    let mut child = copy(db, "");
    assert_eq!(returned(child.stdout.as_mut().unwrap()).take(times).count(), times);
    child
}

/// The open items once a paused copy is missed, and once it has come back and finished.
fn jobs_around_a_pause(db: &Db) -> (Vec<String>, Vec<String>) {
    let child = ready(db, 1);
    signal(&child, "STOP");
    db.pass_seconds(21);
    let missed = db.jobs();
    signal(&child, "CONT");
    finish(child);
    (missed, db.jobs())
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn effects_in_flight_when_main_returns_are_in_doubt_at_once() {
    if let Some(store) = store_of_copy() {
        return tokio::runtime::Runtime::new().unwrap().block_on(async {
            let _guard = retry_review::install(store).unwrap();
            charge("done", &async || {}).await.unwrap();
            let barrier = &*Box::leak(Box::new(Barrier::new(101)));
            #[retry(effect = "effectful", key = n)]
            async fn stuck(n: u32, barrier: &Barrier) -> io::Result<u32> {
                barrier.wait().await;
                pending::<()>().await;
                Ok(n)
            }
            (0..100).for_each(|n| drop(tokio::spawn(stuck(n, barrier))));
            barrier.wait().await;
        });
    }
    let db = Db::new();
    assert_eq!(finish(copy(&db, "")), "");
    assert_eq!(db.keys(&["--in-doubt", "--outcome", "unfinished"]).len(), 100);
    assert_eq!((db.jobs().len(), db.run(&["tally", "--check"]).code), (100, 3));
}

#[test]
fn an_effect_that_another_thread_begins_as_main_returns_does_not_go_ahead() {
    #[retry(effect = "at_most_once")]
    fn send(text: &str) -> io::Result<()> {
        eprint!("{text}");
        Ok(())
    }
    if let Some(store) = store_of_copy() {
        let guard = retry_review::install(store).unwrap();
        send("before").unwrap();
        drop(guard);
        thread::spawn(|| send(", late"));
        send(", own").unwrap();
        return thread::sleep(Duration::from_millis(100));
    }
    assert_eq!(finish(copy(&Db::new(), "")), "before, own");
}

#[tokio::test]
async fn a_killed_process_leaves_its_effects_in_doubt_once_it_is_missed() {
    #[retry(name = "waiting", base_delay = "1h", max_delay = "1h", effect = "effectful", key = id, on_retry = |_, _| println!("\nreturned ready"))]
    async fn waiting(id: &str) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::TimedOut, id))
    }
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        checkout("done", &async || {}).await.unwrap();
        let retrier = |key| Retrier::new("retrier", Effect::Effectful).key(key);
        let (mut watched, _unwatched) = (retrier("watched"), retrier("unwatched"));
        sleep(Duration::from_millis(300)).await;
        let run = retrier("run").run(|_| async {
            hang().await;
            io::Result::Ok(())
        });
        _ = tokio::join!(
            charge("a", &hang),
            checkout("order", &hang),
            waiting("b"),
            watched.watch(hang()),
            run
        );
    }
    let db = Db::new();
    kill(ready(&db, 5));
    assert_eq!(db.jobs(), [""; 0]);
    db.pass_seconds(21);
    let retriers = ["retrier run 1 doubt", "retrier unwatched 1 doubt", "retrier watched 1 doubt"];
    assert_eq!(
        db.jobs(),
        [&["charge a 1 doubt", "checkout order 1 doubt"][..], &retriers, &["waiting b 1 doubt"]]
            .concat()
    );
    assert_eq!(db.keys(&["-f", "checkout"]), ["order"]);
}

#[tokio::test]
async fn a_long_attempt_is_not_in_doubt_while_its_process_lives() {
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        return mail("long", &until_told).await.unwrap();
    }
    let db = Db::new();
    let child = ready(&db, 1);
    db.pass_seconds(15);
    sleep(Duration::from_secs(4)).await;
    db.pass_seconds(15);
    assert_eq!(db.jobs(), [""; 0]);
    finish(child);
    assert_eq!(db.json(&["list", "--all"]), serde_json::json!([]));
}

#[tokio::test]
async fn a_process_that_comes_back_has_the_last_word() {
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        let answered = Barrier::new(3);
        let wait = async || _ = (say_ready().await, answered.wait().await);
        let told = async { (until_told().await, answered.wait().await) };
        _ = tokio::join!(mail("left", &wait), mail("misjudged", &wait), told);
        return;
    }
    let db = Db::new();
    let child = ready(&db, 3);
    signal(&child, "STOP");
    db.pass_seconds(21);
    assert_eq!(db.jobs(), ["mail left 1 doubt", "mail misjudged 1 doubt"]);
    let queue = retry_review::Queue::open(&db.path).unwrap().min_age(Duration::ZERO);
    use retry_review::Finding::{NotApplied, Unsure};
    let ask = |item: retry_review::Item| async move {
        if item.key() == Some("left") { Unsure } else { NotApplied }
    };
    queue.reconcile("mail", ask).await.unwrap();
    signal(&child, "CONT");
    finish(child);
    assert_eq!(db.jobs(), ["mail misjudged 1 doubt"]);
    assert!(db.text(&["list"]).contains("came back with a success"));
    assert!(db.text(&["list", "--resolved"]).contains("the caller got the result"));
}

#[tokio::test]
async fn a_process_that_comes_back_closes_an_effect_with_no_key() {
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        let send = Retrier::new("send", Effect::AtMostOnce);
        return send
            .run(async |_| {
                until_told().await;
                io::Result::Ok(())
            })
            .await
            .unwrap();
    }
    let db = Db::new();
    let (before, after) = jobs_around_a_pause(&db);
    assert_eq!((before, after), (vec!["send - 1 doubt".into()], vec![]));
}

#[tokio::test]
async fn a_process_that_comes_back_takes_back_no_earlier_failure() {
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        return mail("once", &until_told).await.unwrap();
    }
    let db = Db::with([crate::support::record("once", serde_json::json!({"function": "mail"}))]);
    let (before, after) = jobs_around_a_pause(&db);
    assert_eq!((before, after), (vec!["mail once 2 doubt".into()], vec!["mail once 1".into()]));
}

#[tokio::test]
async fn an_effect_with_the_key_of_its_job_is_listed_under_the_job() {
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        let job = Retrier::new("job", Effect::Idempotent).key("order");
        return job.run(|_| charge("order", &hang)).await.unwrap();
    }
    let db = Db::new();
    kill(ready(&db, 1));
    db.pass_seconds(21);
    assert_eq!(db.jobs(), ["job order 1 doubt"]);
}

#[tokio::test]
async fn a_job_that_is_run_again_before_its_process_is_missed_is_mended_all_the_same() {
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        _ = tokio::join!(checkout("order", &until_told), mail("once", &until_told));
        return;
    }
    let db = Db::new();
    kill(ready(&db, 2));
    finish(copy(&db, ""));
    db.pass_seconds(21);
    assert_eq!(db.jobs(), ["mail once 1 doubt"]);
    assert!(db.text(&["list"]).contains("possibly done twice"));
    assert_eq!(db.keys(&["--resolved"]), ["order"]);
}

#[tokio::test]
async fn a_reader_who_cannot_write_still_sees_the_effects_of_a_dead_process() {
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        _ = charge("a", &hang).await;
    }
    let db = Db::absent();
    kill(ready(&db, 1));
    db.pass_seconds(21);
    db.execute(
        "CREATE TRIGGER refuse BEFORE DELETE ON intents BEGIN SELECT raise(ABORT, 'no'); END",
    );
    assert_eq!(
        (db.keys(&["-f", "charge"]), db.run(&["tally", "--check"]).code),
        (vec!["a".into()], 3)
    );
}

#[tokio::test]
async fn a_store_that_is_down_holds_up_one_call_and_is_caught_up_afterwards() {
    #[retry(deadline = "1s", effect = "at_most_once")]
    async fn hurried() -> io::Result<()> {
        sleep(Duration::from_millis(1)).await;
        Ok(())
    }
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(&store).unwrap();
        let lock = rusqlite::Connection::open(store).unwrap();
        mail("written", &async || lock.execute_batch("BEGIN IMMEDIATE").unwrap()).await.unwrap();
        hurried().await.expect("the wait for the store is no part of the deadline");
        let started = Instant::now();
        for n in 0..100 {
            charge(&n.to_string(), &async || {}).await.unwrap();
        }
        assert!(started.elapsed() < Duration::from_secs(10), "each call waited");
        let recover = async || {
            lock.execute_batch("COMMIT").unwrap();
            while lock
                .query_one("SELECT 1 FROM intents WHERE job_key = 'late'", [], |_| Ok(()))
                .is_err()
            {
                sleep(Duration::from_millis(10)).await;
            }
            std::process::exit(0)
        };
        _ = charge("late", &recover).await;
    }
    let db = Db::absent();
    assert_eq!(finish(copy(&db, "")).matches("without being written down").count(), 102);
    db.pass_seconds(21);
    assert_eq!(db.jobs(), ["charge late 1 doubt"]);
}

#[tokio::test]
async fn an_effect_in_a_task_that_an_attempt_only_drives_is_struck_out() {
    #[retry(effect = "pure")]
    async fn outer() -> io::Result<()> {
        let tasks = tokio::task::LocalSet::new();
        tasks.spawn_local(charge("a", &nothing));
        tasks.await;
        Ok(())
    }
    async fn nothing() {}
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        return outer().await.unwrap();
    }
    let db = Db::new();
    finish(copy(&db, ""));
    assert_eq!(db.jobs(), [""; 0]);
}

#[tokio::test]
async fn a_job_with_an_effect_in_flight_is_not_one_to_run_again() {
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        return checkout("order", &until_told).await.unwrap();
    }
    let db =
        Db::with([crate::support::record("order", serde_json::json!({"function": "checkout"}))]);
    assert_eq!(db.text(&["list", "--keys"]), "order\n");
    kill(ready(&db, 1));
    assert_eq!(db.text(&["list", "--keys"]), "");
}

#[tokio::test]
async fn a_job_that_is_running_again_is_not_reconciled() {
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        return mail("once", &until_told).await.unwrap();
    }
    let doubt = serde_json::json!({"function": "mail", "in_doubt": true});
    let db = Db::with([crate::support::record("once", doubt)]);
    let child = ready(&db, 1);
    let queue = retry_review::Queue::open(&db.path).unwrap().min_age(Duration::ZERO);
    let found = queue.reconcile("mail", async |_| retry_review::Finding::NotApplied).await.unwrap();
    kill(child);
    assert_eq!((found.young, found.not_applied), (1, 0));
}

#[tokio::test]
async fn an_answer_about_an_effect_of_a_killed_process_covers_its_parts() {
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        let job = Retrier::new("job", Effect::Idempotent).key("order");
        let request = async || mail("request", &hang).await.unwrap();
        return job.run(|_| charge("a", &request)).await.unwrap();
    }
    let db = Db::new();
    kill(ready(&db, 1));
    db.pass_seconds(21);
    let queue = retry_review::Queue::open(&db.path).unwrap().min_age(Duration::ZERO);
    queue.reconcile("charge", async |_| retry_review::Finding::NotApplied).await.unwrap();
    assert_eq!(
        (db.jobs(), db.text(&["list", "--keys"])),
        (vec!["job order 1".into()], "order\n".into())
    );
}

#[tokio::test]
async fn jobs_that_fail_while_the_store_is_down_are_listed_once_it_is_back() {
    #[retry(name = "read", transient = 1, base_delay = "1ms", effect = "pure")]
    async fn read() -> io::Result<()> {
        Err(io::ErrorKind::TimedOut.into())
    }
    #[retry(name = "job", effect = "pure", key = _id)]
    async fn job(_id: u32) -> io::Result<()> {
        read().await
    }
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(&store).unwrap();
        let lock = rusqlite::Connection::open(store).unwrap();
        lock.execute_batch("BEGIN IMMEDIATE").unwrap();
        for id in 0..3 {
            job(id).await.unwrap_err();
        }
        return;
    }
    let db = Db::absent();
    assert!(finish(copy(&db, "")).contains("could not be stored"));
    assert_eq!(db.jobs(), ["job 0 1", "job 1 1", "job 2 1"]);
}

#[tokio::test]
async fn a_process_that_comes_back_does_not_hide_that_its_job_was_run_again() {
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        return mail("once", &until_told).await.unwrap();
    }
    let db = Db::new();
    let child = ready(&db, 1);
    signal(&child, "STOP");
    db.pass_seconds(21);
    assert_eq!(db.jobs(), ["mail once 1 doubt"]);
    finish(copy(&db, ""));
    signal(&child, "CONT");
    finish(child);
    assert!(db.text(&["list"]).contains("possibly done twice"));
}

#[tokio::test]
async fn a_failure_that_failover_did_not_move_on_from_reaches_the_store() {
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        let candidate = async |succeeds| {
            let refused = async |_| Err::<(), _>(io::Error::from(io::ErrorKind::NotFound));
            let result = Retrier::new("lookup", Effect::Pure).run(refused).await;
            tokio::task::yield_now().await;
            if succeeds { Ok(()) } else { result }
        };
        for succeeds in [true, false] {
            _ = retry_runtime::failover([candidate(succeeds), candidate(true)]).await;
        }
        return;
    }
    let db = Db::new();
    finish(copy(&db, ""));
    assert_eq!(db.json(&["list"]).as_array().unwrap().len(), 2);
}
