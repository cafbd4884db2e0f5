//! Effects with a store, beside a hand-written table that commits an insert and an update for each.

use std::{
    io,
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use retry_runtime::retry;
use tokio::task::{JoinSet, spawn_blocking};

const RUN: Duration = Duration::from_secs(3);
const TABLE: &str = "CREATE TABLE charges (key TEXT PRIMARY KEY, done INTEGER NOT NULL DEFAULT 0)";
const INSERT: &str = "INSERT INTO charges (key) VALUES ($1)";
const UPDATE: &str = "UPDATE charges SET done = 1 WHERE key = $1";

#[retry(effect = "effectful", key = order)]
async fn charge(order: &str) -> io::Result<()> {
    std::hint::black_box(order);
    Ok(())
}

#[retry(effect = "pure", key = id)]
async fn read(id: &str) -> io::Result<()> {
    std::hint::black_box(id);
    tokio::task::yield_now().await;
    Ok(())
}

/// Makes calls one after another in each task, and prints how it went. The time includes `finish`.
async fn time<F: Future<Output = Result<()>> + Send>(
    name: &str,
    tasks: u32,
    call: impl Fn(String) -> F + Clone + Send + 'static,
    finish: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let started = Instant::now();
    let caller = |_| {
        let call = call.clone();
        async move {
            let mut waits = Vec::new();
            while started.elapsed() < RUN {
                let began = Instant::now();
                call(format!("order-{}", rand::random::<u64>())).await?;
                waits.push(began.elapsed());
            }
            anyhow::Ok(waits)
        }
    };
    let waits = (0..tasks).map(caller).collect::<JoinSet<_>>().join_all().await;
    finish()?;
    let seconds = started.elapsed().as_secs_f64();
    let mut waits = waits.into_iter().collect::<Result<Vec<_>>>()?.concat();
    waits.sort();
    let (median, slow) = (waits[waits.len() / 2], waits[waits.len() * 99 / 100]);
    println!(
        "{name}, {tasks} tasks: {:.0}/s, median {median:.2?}, 99% {slow:.2?}",
        waits.len() as f64 / seconds
    );
    Ok(())
}

async fn with_store(store: &Path, tasks: u32) -> Result<()> {
    let guard = retry_review::install(store)?;
    let finish = || {
        drop(guard);
        let lost = retry_review::Queue::open(store)?.list()?.len();
        ensure!(lost == 0, "{lost} effects were left in doubt");
        Ok(())
    };
    time("effects with a store", tasks, async |key| Ok(charge(&key).await?), finish).await?;
    let _guard = retry_review::install(store)?;
    charge("first").await?;
    time("pure calls with a key and a store", tasks, async |key| Ok(read(&key).await?), || Ok(()))
        .await
}

/// One connection behind a lock, which is quicker than a pool that contends for SQLite's.
pub async fn beside_sqlite_table(dir: &Path) -> Result<()> {
    let db = rusqlite::Connection::open(dir.join("table.db"))?;
    db.execute_batch(&format!("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {TABLE}"))?;
    let db = Arc::new(Mutex::new(db));
    for tasks in [100, 1] {
        let db = db.clone();
        let by_hand = move |key: String| {
            let db = db.clone();
            async move {
                for sql in [INSERT, UPDATE] {
                    let (db, key) = (db.clone(), key.clone());
                    spawn_blocking(move || db.lock().unwrap().prepare_cached(sql)?.execute([key]))
                        .await??;
                }
                Ok(())
            }
        };
        time("a table by hand", tasks, by_hand, || Ok(())).await?;
        with_store(&dir.join("effects.db"), tasks).await?;
    }
    Ok(())
}

#[cfg(feature = "databases")]
pub async fn new_databases<const N: usize>(server: &str) -> Result<[String; N]> {
    let pool = sqlx::PgPool::connect(server).await?;
    for n in 0..N {
        sqlx::raw_sql(sqlx::AssertSqlSafe(format!("CREATE DATABASE bench{n}")))
            .execute(&pool)
            .await?;
    }
    let place = server.rsplit_once('/').map_or(server, |(place, _)| place);
    Ok(std::array::from_fn(|n| format!("{place}/bench{n}?sslmode=disable")))
}

/// With several sizes of pool, since the server shares the commits of its connections.
#[cfg(feature = "databases")]
pub async fn beside_postgres_table(url: &str) -> Result<()> {
    let options = sqlx::postgres::PgPoolOptions::new().test_before_acquire(false);
    sqlx::raw_sql(TABLE).execute(&options.clone().connect(url).await?).await?;
    for (tasks, connections) in [(100, 100), (100, 16), (1, 1)] {
        let pool = options
            .clone()
            .min_connections(connections)
            .max_connections(connections)
            .connect(url)
            .await?;
        let shared = pool.clone();
        let by_hand = move |key: String| {
            let pool = shared.clone();
            async move {
                let mut connection = pool.acquire().await?;
                for sql in [INSERT, UPDATE] {
                    sqlx::query(sql).bind(&key).execute(&mut *connection).await?;
                }
                Ok(())
            }
        };
        time(&format!("a table by hand, {connections} connections"), tasks, by_hand, || Ok(()))
            .await?;
        pool.close().await;
    }
    for tasks in [100, 1] {
        with_store(url.as_ref(), tasks).await?;
    }
    Ok(())
}
