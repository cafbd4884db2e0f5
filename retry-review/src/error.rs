//! Why a store cannot be used.

use std::{fmt, io};

use rusqlite::{ErrorCode, ffi};

use crate::db::VERSION;

/// Why a store cannot be used, or refused a change. The message names the store, without its
/// password, and the cause.
#[derive(thiserror::Error)]
pub struct Error {
    store: String,
    cause: Cause,
}

impl Error {
    pub(crate) const fn new(store: String, cause: Cause) -> Self {
        Self { store, cause }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Cause::Refused(why) => why.fmt(f),
            cause => write!(f, "cannot use {:?} as a review store: {cause}", self.store),
        }
    }
}

// `main` prints a returned error with `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("it does not exist")]
    Missing,
    #[error("its directory does not exist")]
    NoDirectory,
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is empty")]
    Empty,
    #[error("it is not a file that retry-review made, so it was left untouched")]
    Foreign,
    #[error(
        "its schema version {0} is newer than version {VERSION}, so it was left untouched; upgrade retry-review"
    )]
    Newer(i64),
    #[error("it cannot be opened; check that this user may read it, and its -wal and -shm files")]
    Unreadable,
    #[error("it is read-only; check that this user may write it, and its -wal and -shm files")]
    ReadOnly,
    #[error("its directory is read-only, and SQLite must make its -wal and -shm files there")]
    ReadOnlyDirectory,
    #[error("the writer panicked")]
    Panicked,
    #[error("it was moved or deleted while in use")]
    Moved,
    #[error("it is neither a file's path nor a URL that starts with postgres://")]
    UnknownAddress,
    #[error("it has more than one @; write one in a password as %40")]
    SecondAtSign,
    #[cfg(not(feature = "postgres"))]
    #[error("retry-review was built without its feature `postgres`")]
    NoPostgres,
    #[cfg(feature = "postgres")]
    #[error(transparent)]
    Server(#[from] crate::db::ServerFault),
    #[error("item {0} cannot be read: {1}")]
    Unparsable(i64, serde_json::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// The store works, and what was asked of it is wrong.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sqlite(rusqlite::Error),
}

impl From<rusqlite::Error> for Cause {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error().map(|error| (error.code, error.extended_code)) {
            Some((_, ffi::SQLITE_READONLY_DIRECTORY)) => Self::ReadOnlyDirectory,
            Some((ErrorCode::ReadOnly, _)) => Self::ReadOnly,
            Some((ErrorCode::CannotOpen, _)) => Self::Unreadable,
            Some((ErrorCode::NotADatabase, _)) => Self::Foreign,
            _ => Self::Sqlite(error),
        }
    }
}

impl Cause {
    pub(crate) const fn needs_new_connection(&self) -> bool {
        #[cfg(feature = "postgres")]
        if let Self::Server(_) = self {
            return true;
        }
        matches!(self, Self::Panicked)
    }

    /// Whether another connection or the network is in the way, so that waiting may help.
    pub(crate) fn may_pass(&self) -> bool {
        match self {
            Self::Sqlite(error) => matches!(
                error.sqlite_error_code(),
                Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed)
            ),
            #[cfg(feature = "postgres")]
            Self::Server(fault) => fault.may_pass(),
            _ => false,
        }
    }
}
