//! Why a store cannot be used.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use rusqlite::{ErrorCode, ffi};

use crate::store::VERSION;

/// Why a store cannot be used. The message names the file and the cause.
#[derive(thiserror::Error)]
#[error("cannot use {path:?} as a review store: {cause}")]
pub struct Error {
    path: PathBuf,
    cause: Cause,
}

impl Error {
    pub(crate) fn new(path: &Path, cause: Cause) -> Self {
        Self { path: path.to_owned(), cause }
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
    Newer(i32),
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
    /// Whether another connection is in the way, so that waiting may help.
    pub(crate) fn is_locked(&self) -> bool {
        let Self::Sqlite(error) = self else { return false };
        let code = error.sqlite_error_code();
        matches!(code, Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed))
    }
}
