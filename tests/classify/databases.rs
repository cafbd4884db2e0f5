use std::{borrow::Cow, error::Error as StdError, io, time::Duration};

use retry_runtime::{Classify, Verdict};
use sqlx::{
    Connection, Error, Executor, MySqlConnection, SqliteConnection,
    error::{DatabaseError, ErrorKind},
    sqlite::{SqliteConnectOptions, SqliteJournalMode},
};
use tokio::{io::AsyncWriteExt, net::TcpListener};

use crate::tables::assert_table;

/// A driver's error with any code. Real ones are further down, and in `services_postgres.rs`.
#[derive(Debug, thiserror::Error)]
#[error("{prefix}{}", self.message())]
struct Coded {
    prefix: String,
    code: String,
}

impl DatabaseError for Coded {
    fn message(&self) -> &str {
        "1213 (40001): a message may look like anything"
    }
    fn code(&self) -> Option<Cow<'_, str>> {
        Some(Cow::Borrowed(&self.code))
    }
    fn kind(&self) -> ErrorKind {
        ErrorKind::Other
    }
    fn as_error(&self) -> &(dyn StdError + Send + Sync + 'static) {
        self
    }
    fn as_error_mut(&mut self) -> &mut (dyn StdError + Send + Sync + 'static) {
        self
    }
    fn into_error(self: Box<Self>) -> Box<dyn StdError + Send + Sync> {
        self
    }
}

fn coded(prefix: &str, code: &str) -> Verdict {
    Error::from(Coded { prefix: prefix.into(), code: code.into() }).classify()
}

#[test]
fn the_tables_of_codes_are_true() {
    assert_table("PostgreSQL", |code| coded("", &format!("{code:0<5}")));
    assert_table("MySQL", |number| coded(&format!("{number} (HY000): "), "HY000"));
    assert_table("SQLite", |code| coded(&format!("(code: {code}) "), code));
}

#[test]
fn a_strange_code_is_unknown() {
    for code in ["", "€€", "4é01", "40001 ", "XX000"] {
        assert_eq!(coded("", code).class(), retry_runtime::Class::Unknown, "{code}");
    }
}

#[test]
fn the_table_of_variants_is_true() {
    let errors = [
        Error::PoolTimedOut,
        Error::PoolClosed,
        Error::Configuration("x".into()),
        Error::InvalidArgument("x".into()),
        Error::Encode("x".into()),
        Error::TypeNotFound { type_name: "x".into() },
        Error::Tls("x".into()),
        Error::RowNotFound,
        Error::ColumnNotFound("x".into()),
        Error::ColumnIndexOutOfBounds { index: 1, len: 1 },
        Error::ColumnDecode { index: "x".into(), source: "x".into() },
        Error::Decode("x".into()),
    ];
    assert_table("sqlx", |name| {
        errors.iter().find(|error| format!("{error:?}").starts_with(name)).unwrap().classify()
    });
    let reset = || io::Error::from(io::ErrorKind::ConnectionReset);
    assert_eq!(Error::Io(reset()).classify(), reset().classify());
    assert_eq!(Error::Tls(reset().into()).classify(), reset().classify().not_applied());
}

/// The real driver's error, from a server that greets it with an error packet.
async fn mysql_verdict(number: u16, state_and_message: &str) -> Verdict {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("mysql://user@{}/db", listener.local_addr().unwrap());
    let payload = [&[0xff], &number.to_le_bytes()[..], state_and_message.as_bytes()].concat();
    let packet = [&[u8::try_from(payload.len()).unwrap(), 0, 0, 0], &payload[..]].concat();
    let serve = async { listener.accept().await.unwrap().0.write_all(&packet).await.unwrap() };
    tokio::join!(MySqlConnection::connect(&url), serve).0.unwrap_err().classify()
}

#[tokio::test]
async fn mysql_errors_are_told_apart_by_number() {
    for (number, rest, verdict) in [
        (1205, "#HY000Lock wait timeout", Verdict::transient()),
        (1105, "#HY000Unknown error", Verdict::unknown()),
        (1213, "#40001Deadlock", Verdict::transient().not_applied()),
        (1062, "#23000Duplicate entry", Verdict::deterministic().not_applied()),
        (1040, "Too many connections", Verdict::transient().not_applied()),
    ] {
        assert_eq!(mysql_verdict(number, rest).await, verdict.with_tag(format!("mysql_{number}")));
    }
}

#[tokio::test]
async fn sqlite_errors_are_judged_by_their_primary_code() {
    let folder = tempfile::tempdir().unwrap();
    let options = (SqliteConnectOptions::new().filename(folder.path().join("test.db")))
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .busy_timeout(Duration::ZERO);
    let mut first = SqliteConnection::connect_with(&options).await.unwrap();
    let mut second = SqliteConnection::connect_with(&options).await.unwrap();
    let insert = "INSERT INTO t VALUES (1)";
    let busy = Verdict::transient().not_applied();

    first.execute("CREATE TABLE t (n UNIQUE); BEGIN; INSERT INTO t VALUES (1)").await.unwrap();
    assert_eq!(
        second.execute(insert).await.unwrap_err().classify(),
        busy.clone().with_tag("sqlite_5")
    );

    second.execute("BEGIN; SELECT * FROM t").await.unwrap();
    first.execute("COMMIT").await.unwrap();
    assert_eq!(second.execute(insert).await.unwrap_err().classify(), busy.with_tag("sqlite_517"));

    let duplicate = Verdict::deterministic().not_applied().with_tag("sqlite_2067");
    assert_eq!(first.execute(insert).await.unwrap_err().classify(), duplicate);
}

/// The manual keeps such statements out of `at_most_once`, because of this.
#[tokio::test]
async fn sqlite_keeps_rows_under_or_fail_and_its_error_is_the_same() {
    let mut db = SqliteConnection::connect("sqlite::memory:").await.unwrap();
    sqlx::query("CREATE TABLE t (n UNIQUE)").execute(&mut db).await.unwrap();
    let undone = sqlx::query("INSERT INTO t VALUES (1), (1)").execute(&mut db).await.unwrap_err();
    let kept =
        sqlx::query("INSERT OR FAIL INTO t VALUES (1), (1)").execute(&mut db).await.unwrap_err();
    assert_eq!(undone.to_string(), kept.to_string());
    assert_eq!(
        sqlx::query_scalar::<_, i64>("SELECT count(*) FROM t").fetch_one(&mut db).await.unwrap(),
        1
    );
}
