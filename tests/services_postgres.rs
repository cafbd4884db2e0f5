//! Transactions under `at_most_once`, against a real PostgreSQL. Run with
//! `scripts/with-services.sh cargo test --all-features --test services_postgres -- --ignored`.

use futures::future::join_all;
use retry_runtime::{Class, Classify, Outcome, Record, observe, retry};
use sqlx::{
    Executor, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

const OPENING_BALANCE: i64 = 1000;

/// Reads the balances and then writes them, which only serializable isolation makes safe.
#[retry(effect = "at_most_once", transient = 200, base_delay = "2ms", max_delay = "50ms")]
async fn transfer(pool: &PgPool, id: i64, from: i64, to: i64, cents: i64) -> sqlx::Result<()> {
    let mut transaction = pool.begin_with("BEGIN ISOLATION LEVEL SERIALIZABLE").await?;
    // Rows are locked in one order, since PostgreSQL takes a second to notice a deadlock.
    for (account, change) in
        if from < to { [(from, -cents), (to, cents)] } else { [(to, cents), (from, -cents)] }
    {
        let balance: i64 = sqlx::query_scalar("SELECT balance FROM accounts WHERE id = $1")
            .bind(account)
            .fetch_one(&mut *transaction)
            .await?;
        sqlx::query("UPDATE accounts SET balance = $2 WHERE id = $1")
            .bind(account)
            .bind(balance + change)
            .execute(&mut *transaction)
            .await?;
    }
    sqlx::query("INSERT INTO ledger VALUES ($1)").bind(id).execute(&mut *transaction).await?;
    transaction.commit().await
}

/// Three accounts in a schema of their own. The ledger has no key, so a repeat would show in it.
async fn bank(schema: &str) -> PgPool {
    let url =
        std::env::var("RETRY_TEST_POSTGRES").expect("run this under scripts/with-services.sh");
    let options = url.parse::<PgConnectOptions>().unwrap().options([("search_path", schema)]);
    let pool = PgPoolOptions::new().max_connections(8).connect_with(options).await.unwrap();
    let tables = format!(
        "DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema};
         CREATE TABLE accounts (id bigint PRIMARY KEY, balance bigint CHECK (balance >= 0));
         CREATE TABLE ledger (transfer bigint);
         INSERT INTO accounts SELECT id, {OPENING_BALANCE} FROM generate_series(0, 2) AS id"
    );
    pool.execute(&*tables.leak()).await.unwrap();
    pool
}

async fn numbers(pool: &PgPool, query: &'static str) -> Vec<i64> {
    sqlx::query_scalar(query).fetch_all(pool).await.unwrap()
}

async fn ledger(pool: &PgPool) -> Vec<i64> {
    numbers(pool, "SELECT transfer FROM ledger ORDER BY transfer").await
}

/// The record of a transfer that must fail, and its error.
async fn failed_transfer(pool: &PgPool, cents: i64) -> (Record, sqlx::Error) {
    let (result, records) = observe(transfer(pool, 1, 0, 1, cents)).await;
    let [record] = records.try_into().unwrap();
    assert_eq!(record.attempt_count(), 1, "{record:?}");
    (record, result.unwrap_err())
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn concurrent_transfers_keep_the_total_and_each_applies_once() {
    let pool = bank("concurrent").await;
    let transfers: Vec<_> = (0..30).map(|id| (id, id % 3, (id + 1) % 3, id + 1)).collect();

    let calls = transfers.iter().map(|&(id, from, to, cents)| transfer(&pool, id, from, to, cents));
    let (results, records) = observe(join_all(calls)).await;

    results.into_iter().collect::<Result<(), _>>().unwrap();
    assert!(!records.is_empty(), "no transaction conflicted, so no retry was tested");
    for record in records {
        assert_eq!((record.outcome(), record.in_doubt()), (Outcome::Recovered, false));
        assert_eq!(record.tag(), Some("postgres_40001"));
    }
    let mut balances = [OPENING_BALANCE; 3];
    for (_, from, to, cents) in transfers {
        balances[from as usize] -= cents;
        balances[to as usize] += cents;
    }
    assert_eq!(numbers(&pool, "SELECT balance FROM accounts ORDER BY id").await, balances);
    assert_eq!(ledger(&pool).await, Vec::from_iter(0..30));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_backend_killed_at_commit_is_in_doubt_and_not_repeated() {
    let pool = bank("killed").await;
    let kill_at_commit = "
        CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(5); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER die AFTER INSERT ON ledger INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION die()";
    pool.execute(kill_at_commit).await.unwrap();

    let (record, error) = failed_transfer(&pool, 5).await;

    assert_eq!(error.classify().tag(), Some("postgres_57P01"));
    assert_eq!(record.outcome(), Outcome::MayHaveApplied);
    assert!(record.in_doubt() && record.needs_review());
}

/// Passes everything on, but closes the connection in place of the answer to a COMMIT.
async fn lose_commit_answers(listener: TcpListener, server: (String, u16)) {
    const DONE: &[u8] = b"COMMIT\0";
    while let Ok((client, _)) = listener.accept().await {
        let (mut from_client, mut to_client) = client.into_split();
        let (mut from_server, mut to_server) =
            TcpStream::connect(&server).await.unwrap().into_split();
        tokio::spawn(async move { tokio::io::copy(&mut from_client, &mut to_server).await });
        tokio::spawn(async move {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = from_server.read(&mut buffer).await {
                let answer = &buffer[..length];
                let is_commit = answer.windows(DONE.len()).any(|window| window == DONE);
                if is_commit || to_client.write_all(answer).await.is_err() {
                    break;
                }
            }
        });
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_whose_answer_is_lost_is_in_doubt_and_applies_once() {
    let pool = bank("lost").await;
    let direct = pool.connect_options();
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxied = (*direct).clone().host("127.0.0.1").port(proxy.local_addr().unwrap().port());
    tokio::spawn(lose_commit_answers(proxy, (direct.get_host().into(), direct.get_port())));

    let (record, error) = failed_transfer(&PgPool::connect_with(proxied).await.unwrap(), 5).await;

    assert_eq!(error.classify().class(), Class::Transient, "{error}");
    assert_eq!((record.outcome(), record.in_doubt()), (Outcome::MayHaveApplied, true));
    assert_eq!(ledger(&pool).await, [1]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_broken_constraint_is_neither_retried_nor_in_doubt() {
    let pool = bank("overdrawn").await;

    let (record, error) = failed_transfer(&pool, OPENING_BALANCE + 1).await;

    assert_eq!(error.classify().tag(), Some("postgres_23514"));
    assert_eq!((record.outcome(), record.in_doubt()), (Outcome::Deterministic, false));
    assert_eq!(ledger(&pool).await, [0; 0]);
}

/// The manual keeps such procedures out of `at_most_once`, because of this.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_procedure_that_commits_keeps_rows_and_its_code_is_the_same() {
    let pool = bank("procedures").await;
    let create = "CREATE PROCEDURE pay() LANGUAGE plpgsql AS
        $$ BEGIN INSERT INTO ledger VALUES (1); COMMIT; UPDATE accounts SET balance = -1; END $$";
    pool.execute(create).await.unwrap();
    let undone = pool.execute("UPDATE accounts SET balance = -1").await.unwrap_err();
    assert_eq!(pool.execute("CALL pay()").await.unwrap_err().classify(), undone.classify());
    assert_eq!(ledger(&pool).await, [1]);
}
