//! The verdicts of database clients' errors.

#[cfg(any(feature = "sqlx", feature = "sqlx08"))]
mod sqlx;
mod state;
#[cfg(feature = "tokio-postgres")]
mod tokio_postgres;
