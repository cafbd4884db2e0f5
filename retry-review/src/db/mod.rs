//! A connection to either kind of store. Queries are written once, in SQL that both speak but for:
//!
//! - `?` and `?1` for parameters, and `IN (?)` for a list of them;
//! - `NOW_MS` for the store's clock;
//! - SQLite's words in `CREATE TABLE`.

mod address;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod server_fault;
mod sqlite;
#[cfg(feature = "postgres")]
mod tls;
mod value;

use std::ops::{ControlFlow, Deref};

pub(crate) use address::Address;
#[cfg(feature = "postgres")]
pub(crate) use server_fault::ServerFault;
pub(crate) use value::{Row, Value, values};

use crate::error::Cause;

/// The schema's version. It covers the records' JSON too.
pub(crate) const VERSION: i64 = 2;
const RECORDS: &str = include_str!("schema/records.sql");
const ITEMS: &str = include_str!("schema/items.sql");
const LEDGER: &str = include_str!("schema/ledger.sql");

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    #[cfg(feature = "cli")]
    Read,
    Write,
    Create,
}

trait Connection: Send {
    fn query(
        &self,
        sql: &str,
        values: &[Value],
        each: &mut dyn FnMut(Row) -> ControlFlow<()>,
    ) -> Result<(), Cause>;
    /// Runs one statement for each row, in one round trip.
    fn execute_each(&self, sql: &str, rows: &[Vec<Value>]) -> Result<(), Cause>;
    /// Begins to write, if the store is still the one that was opened.
    fn begin(&self) -> Result<(), Cause>;
    #[cfg(feature = "cli")]
    fn begin_snapshot(&self) -> Result<(), Cause>;
    fn commit(&self) -> Result<(), Cause>;
    fn roll_back(&self);
    /// Makes it give up soon on a store that is locked or silent.
    fn be_impatient(&mut self) -> Result<(), Cause>;
    /// What tells this store from another.
    fn identity(&self) -> String;
}

pub(crate) struct Store(Box<dyn Connection>);

impl Store {
    /// It blocks, so it must not run on the thread of an async runtime, nor must any other method.
    pub(crate) fn open(address: &Address, access: Access) -> Result<Self, Cause> {
        Ok(Self(match address {
            Address::File(path) => Box::new(sqlite::File::open(path, access)?),
            #[cfg(feature = "postgres")]
            Address::Postgres(url) => Box::new(postgres::Server::open(url, access)?),
        }))
    }

    pub(crate) fn for_each<E: From<Cause>>(
        &self,
        sql: &str,
        values: &[Value],
        mut each: impl FnMut(Row) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut done = Ok(());
        self.0.query(sql, values, &mut |row| {
            done = each(row);
            if done.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        done
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        values: &[Value],
        mut read: impl FnMut(&mut Row) -> T,
    ) -> Result<Vec<T>, Cause> {
        let mut all = Vec::new();
        self.for_each::<Cause>(sql, values, |mut row| {
            all.push(read(&mut row));
            Ok(())
        })?;
        Ok(all)
    }

    /// The first row, or one of nulls.
    pub(crate) fn one(&self, sql: &str, values: &[Value]) -> Result<Row, Cause> {
        Ok(self.all(sql, values, std::mem::take)?.into_iter().next().unwrap_or_default())
    }

    pub(crate) fn execute(&self, sql: &str, values: Vec<Value>) -> Result<(), Cause> {
        self.0.execute_each(sql, &[values])
    }

    pub(crate) fn execute_each(&self, sql: &str, rows: &[Vec<Value>]) -> Result<(), Cause> {
        if rows.is_empty() { Ok(()) } else { self.0.execute_each(sql, rows) }
    }

    pub(crate) fn begin(&self) -> Result<Transaction<'_>, Cause> {
        let transaction = Transaction(Some(self));
        self.0.begin().map(|()| transaction)
    }

    /// From here on, all queries see one state.
    #[cfg(feature = "cli")]
    pub(crate) fn begin_snapshot(&self) -> Result<(), Cause> {
        self.0.begin_snapshot()
    }

    pub(crate) fn be_impatient(&mut self) -> Result<(), Cause> {
        self.0.be_impatient()
    }

    pub(crate) fn identity(&self) -> String {
        self.0.identity()
    }
}

/// Dropping it rolls it back.
pub(crate) struct Transaction<'a>(Option<&'a Store>);

impl Transaction<'_> {
    /// Waits until nobody else is changing items, and gives the last id in use.
    pub(crate) fn take_turn(&self) -> Result<i64, Cause> {
        Ok(self.one("UPDATE store SET last_id = last_id RETURNING last_id", &[])?.take())
    }

    pub(crate) fn commit(mut self) -> Result<(), Cause> {
        self.deref().0.commit()?;
        self.0 = None;
        Ok(())
    }
}

impl Deref for Transaction<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.0.expect("it is open until it is consumed")
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        self.0.inspect(|store| store.0.roll_back());
    }
}
