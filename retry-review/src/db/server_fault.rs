//! What can be wrong with a PostgreSQL store.

use std::error::Error;

use crate::error::Cause;

/// SQLSTATE classes: connection, transaction state, rollback, resources, a lock, shutdown.
const PASSING: [&str; 6] = ["08", "25", "40", "53", "55", "57"];

#[derive(Debug, thiserror::Error)]
pub(crate) enum ServerFault {
    // The driver's own message could quote part of a password.
    #[error(
        "the URL cannot be read; check its port and options, and percent-encode its password. \
         Its form is postgres://user:password@host:5432/database?sslmode=verify-full"
    )]
    BadUrl,
    #[error("{0}")]
    Tls(String),
    #[error("the server does not answer")]
    Silent,
    #[error("the database has no review store; `install` makes one")]
    NoStore,
    #[error("retry-review did not make its schema `retry_review`, so it was left untouched")]
    Foreign,
    #[error("permission denied: this user lacks {0} on the tables of the schema `retry_review`")]
    NoRights(String),
    #[error("the server is read-only")]
    ReadOnly,
    #[error("{message}")]
    Driver { message: String, may_pass: bool },
}

impl ServerFault {
    pub(crate) const fn may_pass(&self) -> bool {
        // A failover makes a server read-only, and a new connection may find the other.
        matches!(self, Self::Silent | Self::ReadOnly | Self::Driver { may_pass: true, .. })
    }
}

impl From<tokio_postgres::Error> for Cause {
    fn from(error: tokio_postgres::Error) -> Self {
        let may_pass = error
            .code()
            .is_none_or(|code| PASSING.iter().any(|class| code.code().starts_with(class)));
        let message = match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => refusal.message().to_owned(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        };
        ServerFault::Driver { message, may_pass }.into()
    }
}
