//! The orders table. Each write can be made twice, so each may be retried.

use std::path::Path;

use retry_runtime::{IdempotencyKey, retry};
use serde::Serialize;
use sqlx::{Row, SqlitePool, sqlite::SqliteConnectOptions};

const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS orders (
    key TEXT PRIMARY KEY,
    card TEXT NOT NULL,
    cents INTEGER NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending',
    charge TEXT,
    opened_at INTEGER NOT NULL DEFAULT (unixepoch())
)";

#[derive(Clone)]
pub struct Orders(SqlitePool);

#[derive(Debug, Serialize)]
pub struct Order {
    #[serde(skip)]
    pub card: String,
    pub cents: u32,
    /// `pending`, `paid` or `declined`.
    pub status: String,
    pub charge: Option<String>,
    #[serde(skip)]
    pub age_seconds: i64,
}

impl Orders {
    pub async fn connect(file: &Path) -> sqlx::Result<Self> {
        let options = SqliteConnectOptions::new().filename(file).create_if_missing(true);
        let pool = SqlitePool::connect_with(options).await?;
        sqlx::query(SCHEMA).execute(&pool).await?;
        Ok(Self(pool))
    }

    /// Adds a pending order, unless the key has one already.
    #[retry(base_delay = "50ms", effect = "idempotent")]
    pub async fn open(&self, key: &IdempotencyKey, card: &str, cents: u32) -> sqlx::Result<()> {
        sqlx::query(
            "INSERT INTO orders (key, card, cents) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        )
        .bind(key.as_str())
        .bind(card)
        .bind(cents)
        .execute(&self.0)
        .await?;
        Ok(())
    }

    /// Marks the order paid by `charge`, or declined if there is none.
    #[retry(base_delay = "50ms", effect = "idempotent")]
    pub async fn settle(&self, key: &IdempotencyKey, charge: Option<&str>) -> sqlx::Result<()> {
        sqlx::query("UPDATE orders SET status = ?, charge = ? WHERE key = ? AND status != 'paid'")
            .bind(if charge.is_some() { "paid" } else { "declined" })
            .bind(charge)
            .bind(key.as_str())
            .execute(&self.0)
            .await?;
        Ok(())
    }

    #[retry(base_delay = "50ms", effect = "pure")]
    pub async fn get(&self, key: &IdempotencyKey) -> sqlx::Result<Order> {
        let row = sqlx::query("SELECT *, unixepoch() - opened_at AS age FROM orders WHERE key = ?")
            .bind(key.as_str())
            .fetch_one(&self.0)
            .await?;
        Ok(Order {
            card: row.try_get("card")?,
            cents: row.try_get("cents")?,
            status: row.try_get("status")?,
            charge: row.try_get("charge")?,
            age_seconds: row.try_get("age")?,
        })
    }

    #[retry(base_delay = "50ms", effect = "pure")]
    pub async fn pending_keys(&self) -> sqlx::Result<Vec<String>> {
        sqlx::query_scalar("SELECT key FROM orders WHERE status = 'pending'")
            .fetch_all(&self.0)
            .await
    }
}
