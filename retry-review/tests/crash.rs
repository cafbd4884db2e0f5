//! A shop is ended again and again at random moments, and no charge is forgotten or made twice.
//!
//! `cargo test --all-features --test crash -- --ignored --nocapture` ends it 200 times.

#![cfg(all(unix, feature = "cli"))]

mod support;

use std::{
    collections::{HashMap, HashSet},
    env,
    future::ready,
    io::{self, BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use retry_review::{Finding, Item, Queue};
use retry_runtime::retry;
use support::{Db, copy, returned, signal, store_of_copy};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

/// How often each key was charged. The provider knows a repeat only of a key that starts with `keyed`.
type Charges = Arc<Mutex<HashMap<String, u32>>>;

fn provider() -> (SocketAddr, Charges) {
    let (listener, charges) = (TcpListener::bind("127.0.0.1:0").unwrap(), Charges::default());
    let (address, all, mut rng) =
        (listener.local_addr().unwrap(), charges.clone(), SmallRng::seed_from_u64(1));
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let (all, delay, is_lost) = (all.clone(), rng.random_range(0..8), rng.random_bool(0.2));
            thread::spawn(move || {
                let mut line = String::new();
                _ = BufReader::new(&socket).read_line(&mut line);
                if let Some(key) = line.strip_suffix('\n') {
                    apply(&all, key);
                    thread::sleep(Duration::from_millis(delay));
                    _ = socket.write_all(if is_lost { b"" } else { b"y" });
                }
            });
        }
    });
    (address, charges)
}

fn apply(charges: &Charges, key: &str) {
    let mut charges = charges.lock().unwrap();
    let count = charges.entry(key.into()).or_default();
    *count = if key.starts_with("keyed") { 1 } else { *count + 1 };
}

async fn request(key: &str) -> io::Result<()> {
    let mut socket = TcpStream::connect(env::var("PROVIDER").unwrap()).await?;
    socket.write_all(format!("{key}\n").as_bytes()).await?;
    socket.read_u8().await.map(drop).map_err(|_| io::ErrorKind::ConnectionReset.into())
}

#[retry(transient = 2, base_delay = "5ms", effect = "effectful", key = key)]
async fn charge(key: &str) -> io::Result<()> {
    request(key).await
}

#[retry(effect = "at_most_once", key = key)]
async fn payout(key: &str) -> io::Result<()> {
    request(key).await
}

#[retry(effect = "idempotent", key = order)]
async fn checkout(order: &str) -> io::Result<()> {
    charge(&format!("keyed-{order}")).await?;
    tokio::time::sleep(Duration::from_millis(2)).await;
    payout(&format!("once-{order}")).await
}

#[tokio::main]
async fn shop(store: &std::path::Path) {
    let _guard = retry_review::install(store).unwrap();
    for worker in 0..12 {
        tokio::spawn(async move {
            for n in 0.. {
                let order = format!("{}-{worker}-{n}", env::var("RUN").unwrap());
                let (keyed, once) = (format!("keyed-{order}"), format!("once-{order}"));
                let done = match worker % 3 {
                    0 => charge(&keyed).await.map(|()| vec![keyed]),
                    1 => payout(&once).await.map(|()| vec![once]),
                    _ => checkout(&order).await.map(|()| vec![keyed, once]),
                };
                done.into_iter().flatten().for_each(|key| println!("\nreturned {key}"));
            }
        });
    }
    println!("\nreturned ready");
    tokio::task::spawn_blocking(|| io::stdin().read_line(&mut String::new()))
        .await
        .unwrap()
        .unwrap();
}

fn crash(times: u32, until_missed: impl Fn(&Db)) {
    if let Some(store) = store_of_copy() {
        return shop(&store);
    }
    let (db, (address, charges), mut rng) = (Db::new(), provider(), SmallRng::seed_from_u64(2));
    let mut told = HashSet::new();
    for run in 0..times {
        let mut child = copy(&db, &format!("export PROVIDER={address} RUN={run}"));
        let mut lines = returned(child.stdout.take().unwrap());
        told.extend(lines.next());
        let reader = thread::spawn(|| lines.collect::<Vec<_>>());
        thread::sleep(Duration::from_micros(rng.random_range(0..250_000)));
        match run % 3 {
            0 => child.kill().unwrap(),
            1 => signal(&child, "TERM"),
            _ => drop(child.stdin.take()),
        }
        told.extend(reader.join().unwrap());
        child.wait().unwrap();
    }
    until_missed(&db);

    let made: Vec<_> = charges.lock().unwrap().keys().cloned().collect();
    let (queue, mut asked) =
        (Queue::open(&db.path).unwrap().min_age(Duration::ZERO), HashSet::new());
    let items = queue.list().unwrap().len();
    let mut ask = |item: Item| {
        let key = item.key().unwrap();
        let keys = if item.function().ends_with("checkout") {
            vec![format!("keyed-{key}"), format!("once-{key}")]
        } else {
            vec![key.to_owned()]
        };
        let missing: Vec<_> =
            keys.iter().filter(|key| !charges.lock().unwrap().contains_key(*key)).collect();
        missing.iter().for_each(|key| apply(&charges, key));
        asked.extend(keys.clone());
        ready(if missing.is_empty() { Finding::Applied } else { Finding::NotApplied })
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for function in ["checkout", "charge", "payout"] {
        runtime.block_on(queue.reconcile(function, &mut ask)).unwrap();
    }
    let untold: Vec<_> = made.iter().filter(|key| !told.contains(*key)).collect();
    println!(
        "{} charges, {} not returned to their callers, {items} items",
        made.len(),
        untold.len()
    );
    assert!(untold.len() as u32 > times);
    assert_eq!(untold.iter().find(|key| !asked.contains(**key)), None, "a charge was forgotten");
    assert_eq!(db.jobs(), [""; 0]);
    assert_eq!(charges.lock().unwrap().iter().find(|(_, count)| **count > 1), None);
}

#[test]
fn eighteen_times() {
    crash(18, |db| db.pass_seconds(21));
}

#[test]
#[ignore = "takes a minute"]
fn two_hundred_times() {
    crash(200, |_| thread::sleep(Duration::from_secs(30)));
}
