//! A store in a SQLite file. It changes no file that is not ours.

use std::{
    fs, io,
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{
    CachedStatement, Connection, OpenFlags, ToSql, TransactionBehavior,
    config::DbConfig,
    params_from_iter,
    types::{ToSqlOutput, ValueRef},
};

use super::{Access, ITEMS, LEDGER, RECORDS, Row, VERSION, Value};
use crate::error::Cause;

const APPLICATION_ID: i64 = i32::from_be_bytes(*b"RTRY") as i64;
/// How long opening a store, or a command of the tool, waits for a lock.
const LOCK_WAIT_MS: u64 = 5000;
/// Another process may be upgrading a large file.
const UPGRADE_WAIT_MS: u64 = 120_000;

/// Which file a store is, as well as where.
#[derive(Debug, PartialEq, Eq)]
struct Location {
    path: PathBuf,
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

pub(super) struct File {
    db: Connection,
    location: Location,
}

impl File {
    pub(super) fn open(path: &Path, access: Access) -> Result<Self, Cause> {
        if access == Access::Create {
            create_private(path)?;
        }
        let (location, metadata) = Location::of(path)?;
        if !metadata.is_file() {
            return Err(Cause::NotAFile);
        }
        if metadata.len() > 0 {
            version(&open_as_it_lies(&location.path)?)?;
        } else if access != Access::Create {
            return Err(Cause::Empty);
        }

        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut db = Connection::open_with_flags(&location.path, flags)?;
        let writes = matches!(access, Access::Write | Access::Create);
        if !is_writable(&location.path) {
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
        // It has no log, and cannot be given one.
        if !writes && matches!(version(&db), Err(Cause::ReadOnlyDirectory)) {
            db = open_as_it_lies(&location.path)?;
        }
        let is_old = version(&db)? < VERSION;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        db.execute_batch("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216")?;
        db.set_prepared_statement_cache_capacity(64);
        if is_old && writes {
            upgrade(&mut db)?;
        } else if is_old {
            db.execute_batch(include_str!("schema/version_1_as_2.sql"))?;
            db.execute_batch(&LEDGER.replace("CREATE TABLE", "CREATE TEMP TABLE"))?;
        }
        Ok(Self { db, location })
    }

    fn prepare(&self, sql: &str) -> rusqlite::Result<CachedStatement<'_>> {
        let sql = sql.replace("IN (?)", "IN (SELECT value FROM json_each(?))");
        self.db
            .prepare_cached(&sql.replace("NOW_MS", "CAST(unixepoch('subsec') * 1000 AS INTEGER)"))
    }
}

impl super::Connection for File {
    fn query(
        &self,
        sql: &str,
        values: &[Value],
        each: &mut dyn FnMut(Row) -> ControlFlow<()>,
    ) -> Result<(), Cause> {
        let mut select = self.prepare(sql)?;
        let columns = select.column_count();
        let mut rows = select.query(params_from_iter(values))?;
        while let Some(row) = rows.next()? {
            let values = (0..columns).map(|column| match row.get_ref(column) {
                Ok(ValueRef::Integer(number)) => Value::Int(number),
                Ok(ValueRef::Text(text)) => Value::Text(String::from_utf8_lossy(text).into()),
                _ => Value::Null,
            });
            if each(Row(values.collect::<Vec<_>>().into_iter())).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn execute_each(&self, sql: &str, rows: &[Vec<Value>]) -> Result<(), Cause> {
        let mut statement = self.prepare(sql)?;
        Ok(rows.iter().try_for_each(|row| statement.execute(params_from_iter(row)).map(drop))?)
    }

    fn begin(&self) -> Result<(), Cause> {
        // SQLite would go on writing to a deleted file, and report success.
        match Location::of(&self.location.path) {
            Ok((location, _)) if location == self.location => {}
            Ok(_) | Err(Cause::Missing) => return Err(Cause::Moved),
            Err(cause) => return Err(cause),
        }
        self.db.execute_batch("BEGIN IMMEDIATE")?;
        version(&self.db).map(drop)
    }

    #[cfg(feature = "cli")]
    fn begin_snapshot(&self) -> Result<(), Cause> {
        Ok(self.db.execute_batch("BEGIN")?)
    }

    fn commit(&self) -> Result<(), Cause> {
        Ok(self.db.execute_batch("COMMIT")?)
    }

    fn roll_back(&self) {
        // It fails if the error has rolled it back already.
        let _ = self.db.execute_batch("ROLLBACK");
    }

    fn be_impatient(&mut self) -> Result<(), Cause> {
        Ok(self.db.busy_handler(Some(poll_lock::<50>))?)
    }

    fn identity(&self) -> String {
        format!("{:?}", self.location)
    }
}

impl ToSql for Value {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(match self {
            Self::Null => rusqlite::types::Null.into(),
            Self::Int(number) => (*number).into(),
            Self::Text(text) => text.as_str().into(),
            Self::Ints(list) => format!("{list:?}").into(),
            Self::Texts(list) => serde_json::json!(list).to_string().into(),
        })
    }
}

/// The versions of rusqlite have no way in common to ask this, and opening the file would drop its locks.
fn is_writable(path: &Path) -> bool {
    #[cfg(unix)]
    {
        use rustix::fs::{Access, AtFlags, CWD, accessat};
        accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS).is_ok()
    }
    #[cfg(not(unix))]
    fs::metadata(path).is_ok_and(|file| !file.permissions().readonly())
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

fn pragma(db: &Connection, name: &str) -> Result<i64, Cause> {
    Ok(db.pragma_query_value(None, name, |row| row.get(0))?)
}

/// Refuses a file that this release cannot use.
fn version(db: &Connection) -> Result<i64, Cause> {
    match (pragma(db, "application_id")?, pragma(db, "user_version")?) {
        (APPLICATION_ID, version @ 1..=VERSION) => Ok(version),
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
            transaction.execute_batch(&[RECORDS, ITEMS, LEDGER].concat())?;
            transaction.commit()?;
        }
    }
    version(db)?;
    // Last, so that the main file's header says whose it is from its first write.
    Ok(db.pragma_update(None, "journal_mode", "WAL")?)
}

/// In one transaction, so that an interruption leaves version 1 as it was.
fn upgrade(db: &mut Connection) -> Result<(), Cause> {
    db.busy_handler(Some(poll_lock::<UPGRADE_WAIT_MS>))?;
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if version(&transaction)? < VERSION {
        let rows = include_str!("schema/from_version_1.sql");
        transaction.execute_batch(&["DROP INDEX open_items;", ITEMS, LEDGER, rows].concat())?;
        transaction.pragma_update(None, "user_version", VERSION)?;
    }
    transaction.commit()?;
    Ok(db.busy_handler(Some(poll_lock::<LOCK_WAIT_MS>))?)
}

/// Tries again each millisecond. SQLite's own wait backs off, so a busy process can starve another.
fn poll_lock<const MILLIS: u64>(tries: i32) -> bool {
    thread::sleep(Duration::from_millis(1));
    u64::from(tries.unsigned_abs()) < MILLIS
}

/// SQLite does not wait for a lock when it changes the journal mode.
fn despite_locks(mut step: impl FnMut() -> Result<(), Cause>) -> Result<(), Cause> {
    let deadline = Instant::now() + Duration::from_millis(LOCK_WAIT_MS);
    loop {
        match step() {
            Err(cause) if cause.may_pass() && Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(2));
            }
            done => return done,
        }
    }
}
