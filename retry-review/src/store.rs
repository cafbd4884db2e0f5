//! Opens the SQLite file, and changes none that is not ours.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{
    Connection, MAIN_DB, OpenFlags, Transaction, TransactionBehavior, config::DbConfig,
};

use crate::error::Cause;

/// The schema's version. It covers the records' JSON too.
pub(crate) const VERSION: i32 = 1;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"RTRY");
/// How long opening a store, or a command of the tool, waits for a lock.
const LOCK_WAIT_MS: u64 = 5000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    #[cfg(feature = "cli")]
    Read,
    Write,
    Create,
}

/// Which file a store is, as well as where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    pub(crate) path: PathBuf,
    #[cfg(unix)]
    inode: u64,
}

impl Location {
    fn of(path: &Path) -> Result<(Self, fs::Metadata), Cause> {
        // An absolute path is also one that SQLite cannot take for a URI or for `:memory:`.
        let path = fs::canonicalize(path).map_err(|error| or_absent(error, Cause::Missing))?;
        let metadata = fs::metadata(&path)?;
        let location = Self {
            path,
            #[cfg(unix)]
            inode: std::os::unix::fs::MetadataExt::ino(&metadata),
        };
        Ok((location, metadata))
    }
}

pub(crate) struct Store {
    pub(crate) db: Connection,
    pub(crate) location: Location,
}

impl Store {
    pub(crate) fn open(path: &Path, access: Access) -> Result<Self, Cause> {
        if access == Access::Create {
            create_private(path)?;
        }
        let (location, metadata) = Location::of(path)?;
        if !metadata.is_file() {
            return Err(Cause::NotAFile);
        }
        if metadata.len() > 0 {
            check_header(&open_as_it_lies(&location.path)?)?;
        } else if access != Access::Create {
            return Err(Cause::Empty);
        }

        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut db = Connection::open_with_flags(&location.path, flags)?;
        let writes = matches!(access, Access::Write | Access::Create);
        if db.is_readonly(MAIN_DB)? {
            if writes {
                return Err(Cause::ReadOnly);
            }
            // With no log to read, do not make one: the store's owner could not write to it.
            let mut log = location.path.clone().into_os_string();
            log.push("-wal");
            if !fs::exists(log)? {
                db = open_as_it_lies(&location.path)?;
            }
        }
        db.busy_handler(Some(poll_lock::<LOCK_WAIT_MS>))?;
        // A newer version may still be in the write-ahead log, which closing would merge.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        if access == Access::Create {
            despite_locks(|| initialise(&mut db))?;
        }
        match check_header(&db) {
            // It has no log, and cannot be given one.
            Err(Cause::ReadOnlyDirectory) if !writes => db = open_as_it_lies(&location.path)?,
            checked => checked?,
        }
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        db.execute_batch("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216")?;
        Ok(Self { db, location })
    }

    /// Takes the write lock, if the file is still the one that was opened.
    pub(crate) fn begin(&self) -> Result<Transaction<'_>, Cause> {
        // SQLite would go on writing to a deleted file, and report success.
        match Location::of(&self.location.path) {
            Ok((location, _)) if location == self.location => {}
            Ok(_) | Err(Cause::Missing) => return Err(Cause::Moved),
            Err(cause) => return Err(cause),
        }
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        check_header(&transaction)?;
        Ok(transaction)
    }
}

fn or_absent(error: io::Error, absent: Cause) -> Cause {
    if error.kind() == io::ErrorKind::NotFound { absent } else { error.into() }
}

/// Makes an empty file that only its owner can read, unless there is one.
fn create_private(path: &Path) -> Result<(), Cause> {
    // Closing a file drops all of the process's locks on it, so no thread may hold one yet.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock().unwrap_or_else(PoisonError::into_inner);
    if !fs::exists(path)? {
        let mut options = fs::OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let created = options.append(true).create(true).open(path);
        created.map_err(|error| or_absent(error, Cause::NoDirectory))?;
    }
    Ok(())
}

/// Reads the main file alone. Any other way of opening it may recover a journal, or leave one.
fn open_as_it_lies(path: &Path) -> Result<Connection, Cause> {
    let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let db = Connection::open_with_flags(format!("file:{name}?immutable=1"), flags)?;
    // During a checkpoint the header counts pages that are not there yet; this tolerates that.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    Ok(db)
}

fn pragma(db: &Connection, name: &str) -> Result<i32, Cause> {
    Ok(db.pragma_query_value(None, name, |row| row.get(0))?)
}

fn check_header(db: &Connection) -> Result<(), Cause> {
    match (pragma(db, "application_id")?, pragma(db, "user_version")?) {
        (APPLICATION_ID, VERSION) => Ok(()),
        (APPLICATION_ID, version) if version > VERSION => Err(Cause::Newer(version)),
        _ => Err(Cause::Foreign),
    }
}

/// Gives an empty file its schema. Of several processes that try at once, one does it.
fn initialise(db: &mut Connection) -> Result<(), Cause> {
    if pragma(db, "schema_version")? == 0 {
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if pragma(&transaction, "schema_version")? == 0 {
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", VERSION)?;
            transaction.execute_batch(include_str!("schema.sql"))?;
            transaction.commit()?;
        }
    }
    check_header(db)?;
    // Last, so that the main file's header says whose it is from its first write.
    Ok(db.pragma_update(None, "journal_mode", "WAL")?)
}

/// Tries again each millisecond. SQLite's own wait backs off, so a busy process can starve another.
pub(crate) fn poll_lock<const MILLIS: u64>(tries: i32) -> bool {
    thread::sleep(Duration::from_millis(1));
    u64::from(tries.unsigned_abs()) < MILLIS
}

/// SQLite does not wait for a lock when it changes the journal mode.
fn despite_locks(mut step: impl FnMut() -> Result<(), Cause>) -> Result<(), Cause> {
    let deadline = Instant::now() + Duration::from_millis(LOCK_WAIT_MS);
    loop {
        match step() {
            Err(cause) if cause.is_locked() && Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(2));
            }
            done => return done,
        }
    }
}
