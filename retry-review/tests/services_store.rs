//! A PostgreSQL store that refuses, restarts or falls silent. Run with
//! `scripts/with-services.sh cargo test --all-features --test services_store -- --ignored`.

#![cfg(all(unix, feature = "cli", feature = "postgres"))]

mod support;

use std::{
    collections::BTreeSet,
    env,
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::{Child, Command},
    sync::{
        Arc, RwLock,
        atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use retry_runtime::retry;
use support::{Db, copy, on_server, open, returned, server, store_of_copy};
use tokio::task::JoinSet;

/// The test that restarts the server has it alone.
static SERVER: RwLock<()> = RwLock::new(());

fn refusal(url: &str) -> String {
    let error = format!("{:?}", retry_review::install(url).unwrap_err());
    let said = support::tool(url.as_ref()).args(["resolve", "1", "-n", "x"]).output().unwrap();
    assert_eq!(said.status.code(), Some(1));
    assert!(
        !error.contains("SECRET") && !String::from_utf8(said.stderr).unwrap().contains("SECRET"),
        "{error}"
    );
    error
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_is_wrong_is_named_and_nothing_changes() {
    let (_shared, db) = (SERVER.read(), Db::new());
    let url = db.url().unwrap();
    let guest = url.replace("postgres@", "guest:SECRET%40@");
    on_server(&server().unwrap(), "CREATE USER guest PASSWORD 'SECRET@'");
    let (closed, silent) = (
        TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap(),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    for (url, cause) in [
        (format!("postgres://guest:SECRET@{closed}/shop"), "refused"),
        (format!("postgres://{closed}/shop?password=SECRET"), "refused"),
        (
            format!("postgres://guest:SECRET@{}/shop", silent.local_addr().unwrap()),
            "does not answer",
        ),
        ("postgres://guest:SECRET/shop".into(), "cannot be read"),
        (format!("{guest}?sslmode=yes"), "sslmode"),
        (format!("{guest}?sslmode=verify-full"), "certificate"),
        (format!("{guest}?sslrootcert=/no/such/file"), "sslrootcert"),
        (format!("{guest}_typo"), "does not exist"),
        (guest.replace("%40", ""), "password authentication failed"),
        (guest.clone(), "permission denied"),
    ] {
        let error = refusal(&url);
        assert!(error.contains(cause), "{error}");
    }
    db.refuses(&["list"], "no review store");

    db.add([open("a")]);
    db.execute("GRANT USAGE ON SCHEMA retry_review TO guest; GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA retry_review TO guest");
    assert!(refusal(&guest).contains("lacks DELETE, UPDATE"));
    let verified = format!(
        " {guest}?sslmode=verify-full&sslrootcert={}\n",
        env::var("RETRY_TEST_POSTGRES_ROOT").unwrap()
    );
    assert!(
        support::tool(verified.as_ref())
            .arg("list")
            .output()
            .unwrap()
            .stdout
            .ends_with(b"1 open item.\n")
    );

    db.execute("UPDATE store SET version = 3");
    assert!(refusal(url).contains("version 3 is newer"));
    db.execute("UPDATE store SET version = 2");
    assert_eq!(db.keys(&[]), ["a"]);

    let foreign = Db::new();
    foreign.execute("CREATE SCHEMA retry_review; CREATE TABLE retry_review.records (x int)");
    assert!(refusal(foreign.url().unwrap()).contains("did not make"));
}

/// One call in ten ends in doubt. It has no key, so that a record which is filed twice shows.
#[retry(transient = 0, effect = "effectful")]
async fn charge(name: &str, fails: bool) -> io::Result<()> {
    tokio::time::sleep(Duration::from_millis(20)).await;
    if fails { Err(io::Error::new(io::ErrorKind::TimedOut, name)) } else { Ok(()) }
}

#[tokio::main]
async fn shop(store: &std::path::Path) {
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    let _guard = retry_review::install(store).unwrap();
    let worker = async |worker| {
        let mut slow_calls = 0;
        for n in (0..).take_while(|_| !IS_OVER.load(SeqCst)) {
            let (name, started) = (format!("{} {worker} {n}", std::process::id()), Instant::now());
            match charge(&name, n % 10 == 0).await {
                Ok(()) => slow_calls += u32::from(started.elapsed() > Duration::from_millis(1500)),
                Err(_) => println!("\nreturned {name}"),
            }
        }
        assert!(slow_calls <= 2, "{slow_calls} calls in a row waited for a store that was down");
    };
    let workers: JoinSet<_> = (0..20).map(worker).collect();
    tokio::task::spawn_blocking(|| io::stdin().read_to_end(&mut Vec::new()))
        .await
        .unwrap()
        .unwrap();
    IS_OVER.store(true, SeqCst);
    workers.join_all().await;
}

/// Runs three shops through `trouble`. Afterwards the store has each doubt once, and nothing else.
fn under_load(db: &Db, reached_as: &Db, trouble: impl FnOnce()) {
    let start = |_| {
        let mut child: Child = copy(reached_as, "exec 2>/dev/null");
        let mut lines = returned(child.stdout.take().unwrap());
        let first = lines.next();
        (child, thread::spawn(|| first.into_iter().chain(lines).collect::<Vec<_>>()))
    };
    let shops: Vec<_> = (0..3).map(start).collect();
    trouble();
    let mut failed = Vec::new();
    for (mut child, lines) in shops {
        drop(child.stdin.take());
        failed.extend(lines.join().unwrap());
        assert!(child.wait().unwrap().success());
    }
    db.pass_seconds(21);
    let items = db.json(&["list"]);
    let name = |item: &serde_json::Value| {
        item["failures"][0]["message"].as_str().unwrap_or("unfinished").to_owned()
    };
    let stored: Vec<_> = items.as_array().unwrap().iter().map(name).collect();
    let (all, known) = (BTreeSet::from_iter(&stored), BTreeSet::from_iter(&failed));
    assert_eq!((all.symmetric_difference(&known).next(), stored.len()), (None, failed.len()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_restart_loses_nothing() {
    if let Some(store) = store_of_copy() {
        return shop(&store);
    }
    let (_alone, db) = (SERVER.write(), Db::new());
    under_load(&db, &db, || {
        let restart =
            Command::new(env::var("RETRY_TEST_POSTGRES_RESTART").unwrap()).arg("7").status();
        assert!(restart.unwrap().success());
        thread::sleep(Duration::from_secs(2));
    });
    assert_ne!(db.json(&["tally"])["summary"]["unstored"], 0);
}

/// What a proxy does to the bytes that go one way.
#[derive(Default)]
struct Faults {
    /// A connection that is used meanwhile stays silent for good.
    is_silent: AtomicBool,
    /// So many messages about a commit are dropped, and their connections then cut.
    commits_to_drop: AtomicU32,
}

#[derive(Default)]
struct Proxy {
    requests: Faults,
    answers: Faults,
}

fn relay(mut from: &TcpStream, mut to: &TcpStream, faults: &Faults) {
    let mut bytes = [0; 8192];
    while let Ok(length @ 1..) = from.read(&mut bytes) {
        let is_commit = bytes[..length].windows(6).any(|word| word == b"COMMIT");
        while faults.is_silent.load(SeqCst) {
            thread::sleep(Duration::from_secs(3600));
        }
        let one_less = |left: u32| left.checked_sub(1);
        if is_commit && faults.commits_to_drop.fetch_update(SeqCst, SeqCst, one_less).is_ok() {
            _ = to.shutdown(Shutdown::Both);
            return;
        }
        _ = to.write_all(&bytes[..length]);
    }
}

fn through_proxy(db: &Db) -> (Db, Arc<Proxy>) {
    let (listener, proxy) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Proxy>::default());
    let server = db.url().unwrap().split(['@', '/']).nth(3).unwrap().to_owned();
    let url = db.url().unwrap().replace(&server, &listener.local_addr().unwrap().to_string());
    let shared = proxy.clone();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, proxy) = (TcpStream::connect(&server).unwrap(), shared.clone());
            [&client, &server].iter().for_each(|socket| socket.set_nodelay(true).unwrap());
            thread::spawn(move || {
                thread::scope(|scope| {
                    scope.spawn(|| relay(&client, &server, &proxy.requests));
                    relay(&server, &client, &proxy.answers);
                    _ = client.shutdown(Shutdown::Both);
                });
            });
        }
    });
    (Db { path: format!("{url}?sslmode=disable").into(), ..Db::absent() }, proxy)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_connection_that_falls_silent_loses_nothing() {
    if let Some(store) = store_of_copy() {
        return shop(&store);
    }
    let (_shared, db) = (SERVER.read(), Db::new());
    let (proxied, proxy) = through_proxy(&db);
    under_load(&db, &proxied, || {
        proxy.answers.is_silent.store(true, SeqCst);
        thread::sleep(Duration::from_secs(8));
        proxy.answers.is_silent.store(false, SeqCst);
        thread::sleep(Duration::from_secs(6));
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_that_gets_no_answer_is_made_exactly_once() {
    if let Some(store) = store_of_copy() {
        return shop(&store);
    }
    let (_shared, db) = (SERVER.read(), Db::new());
    let (proxied, proxy) = through_proxy(&db);
    under_load(&db, &proxied, || {
        for faults in [&proxy.answers, &proxy.answers, &proxy.requests].repeat(30) {
            faults.commits_to_drop.store(2, SeqCst);
            thread::sleep(Duration::from_millis(70));
        }
    });
}
