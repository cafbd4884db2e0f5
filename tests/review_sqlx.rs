//! The review store and sqlx's SQLite driver link into one program, and work side by side.

use retry_runtime::retry;
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};

#[retry(effect = "pure", lend(db))]
async fn total(db: &mut SqliteConnection) -> Result<i64, sqlx::Error> {
    sqlx::query_scalar("SELECT sum(cents) FROM no_such_table").fetch_one(&mut *db).await
}

#[tokio::test]
async fn a_failed_sqlx_query_reaches_the_store_and_sqlx_can_read_it() -> anyhow::Result<()> {
    let dir = tempfile::tempdir()?;
    let path = dir.path().join("review.db");
    let _guard = retry_review::install(&path)?;
    assert!(total(&mut SqliteConnection::connect("sqlite::memory:").await?).await.is_err());

    let mut store =
        SqliteConnection::connect_with(&SqliteConnectOptions::new().filename(path)).await?;
    let select = "SELECT record ->> '$.failures[0].message' FROM records";
    let message: String = sqlx::query_scalar(select).fetch_one(&mut store).await?;
    assert!(message.contains("no_such_table"), "{message}");
    Ok(())
}
