//! tokio-postgres's errors, from a real PostgreSQL. Run with
//! `scripts/with-services.sh cargo test --all-features --test services_tokio_postgres -- --ignored`.

use retry_runtime::{Class, Classify};
use tokio::net::TcpSocket;
use tokio_postgres::{Client, Config, Error, NoTls};

fn config() -> Config {
    std::env::var("RETRY_TEST_POSTGRES")
        .expect("run this under scripts/with-services.sh")
        .parse()
        .unwrap()
}

async fn connect(config: &Config) -> Result<Client, Error> {
    let (client, connection) = config.connect(NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// The class, the tag, and whether it may have applied, as `anyhow` passes them on.
fn words<T>(result: Result<T, Error>) -> (Class, String, bool) {
    let error = result.err().expect("a failure");
    let verdict = error.classify();
    assert_eq!(anyhow::Error::new(error).context("querying").classify(), verdict);
    (verdict.class(), verdict.tag().unwrap().to_owned(), verdict.may_have_applied())
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_conflict_is_retried_and_a_lost_connection_is_in_doubt() {
    let (one, other) = (connect(&config()).await.unwrap(), connect(&config()).await.unwrap());
    let table = "DROP TABLE IF EXISTS counter; CREATE TABLE counter AS SELECT 0 AS n";
    one.batch_execute(table).await.unwrap();
    one.batch_execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT * FROM counter").await.unwrap();
    other.batch_execute("UPDATE counter SET n = 1").await.unwrap();
    let conflict = one.batch_execute("UPDATE counter SET n = 2").await;
    assert_eq!(words(conflict), (Class::Transient, "postgres_40001".into(), false));

    for _ in 0..2 {
        let (class, _, may_have_applied) =
            words(other.batch_execute("SELECT pg_terminate_backend(pg_backend_pid())").await);
        assert_eq!((class, may_have_applied), (Class::Transient, true));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn mistakes_are_not_retried() {
    let db = connect(&config()).await.unwrap();
    let row = db.query_one("SELECT 1", &[]).await.unwrap();
    for (words, tag, may_have_applied) in [
        (words(db.query("SELEKT", &[]).await), "postgres_42601", false),
        (words(db.query("SELECT $1::int", &[]).await), "db_argument", false),
        (words(db.query("SELECT $1::int", &[&"text"]).await), "db_argument", false),
        (words(db.query_one("SELECT 1 WHERE false", &[]).await), "db_row_not_found", true),
        (words(row.try_get::<_, String>(0)), "db_decode", true),
        (words(row.try_get::<_, i32>("absent")), "db_decode", true),
        (words("port=x".parse::<Config>()), "db_configuration", false),
        (words(connect(config().dbname("absent")).await), "postgres_3D000", false),
    ] {
        assert_eq!(words, (Class::Deterministic, tag.into(), may_have_applied));
    }
}

#[tokio::test]
async fn a_server_that_is_down_has_applied_nothing() {
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = closed.local_addr().unwrap().port();
    let refused = connect(Config::new().host("127.0.0.1").port(port).user("a")).await;
    assert_eq!(words(refused), (Class::Transient, "io_connection_refused".into(), false));
    let empty = tempfile::tempdir().unwrap();
    let absent = connect(Config::new().host(empty.path().to_str().unwrap()).user("a")).await;
    assert_eq!(words(absent), (Class::Transient, "db_connect".into(), false));
}
