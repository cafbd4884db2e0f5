//! Why a store cannot be used.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use rusqlite::ErrorCode;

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
    #[error("it cannot be opened; check that this user may read it")]
    Unreadable,
    #[error("it is read-only")]
    ReadOnly,
    #[error("it was moved or deleted while in use")]
    Moved,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

impl Cause {
    pub(crate) fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Sqlite(error) => error.sqlite_error_code(),
            _ => None,
        }
    }

    /// Whether another connection is in the way, so that waiting may help.
    pub(crate) fn is_locked(&self) -> bool {
        matches!(self.code(), Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed))
    }
}
