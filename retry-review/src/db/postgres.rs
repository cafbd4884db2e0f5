//! A store in the schema `retry_review` of a PostgreSQL database.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    error::Error,
    ops::ControlFlow,
    pin::pin,
    time::Duration,
};

use futures_util::{StreamExt, TryStreamExt, stream::FuturesOrdered};
use tokio::runtime::Runtime;
use tokio_postgres::{
    Client, Config, SimpleQueryMessage, Statement,
    types::{IsNull, ToSql, Type, private::BytesMut, to_sql_checked},
};

use super::{Access, Connection, ITEMS, LEDGER, RECORDS, Row, ServerFault, VERSION, Value, tls};
use crate::error::Cause;

/// How long a silent server is waited for: to connect, by a person's command, and by the writer.
const CONNECT_WAIT: Duration = Duration::from_secs(5);
const PATIENT_WAIT: Duration = Duration::from_secs(30);
const IMPATIENT_WAIT: Duration = Duration::from_secs(5);

/// A client that falls silent in mid-transaction must not keep the others out for long.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '1500ms';
    SET LOCAL lock_timeout = '4s'; SELECT version FROM store";

pub(super) struct Server {
    client: Client,
    /// Drives the connection during each call. It is `None` only while it is dropped.
    runtime: Option<Runtime>,
    statements: RefCell<HashMap<String, Statement>>,
    patience: Duration,
    is_silent: Cell<bool>,
    identity: String,
}

impl Server {
    pub(super) fn open(url: &str, access: Access) -> Result<Self, Cause> {
        let (url, tls) = tls::connector(url)?;
        let mut config: Config = url.parse().map_err(|_| ServerFault::BadUrl)?;
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("retry-review");
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let connected = runtime
            .block_on(async { tokio::time::timeout(CONNECT_WAIT, config.connect(tls)).await });
        let (client, connection) = match connected {
            Ok(connected) => connected?,
            Err(_) => {
                runtime.shutdown_background();
                return Err(ServerFault::Silent.into());
            }
        };
        runtime.spawn(connection);
        let place =
            (config.get_hosts(), config.get_ports(), config.get_dbname().or(config.get_user()));
        let mut server = Self {
            client,
            runtime: Some(runtime),
            statements: RefCell::default(),
            patience: CONNECT_WAIT,
            is_silent: Cell::new(false),
            identity: format!("{place:?}"),
        };
        server.check(access)?;
        server.patience = PATIENT_WAIT;
        Ok(server)
    }

    fn check(&self, access: Access) -> Result<(), Cause> {
        const TABLES: &str = "FROM pg_class WHERE relkind = 'r'
            AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'retry_review')";
        // A plan is kept, so it must use an index even if its table was empty when it was made.
        self.answer("SET search_path = retry_review; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off")?;
        self.answer("SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 5")?;
        let count_tables = || self.answer(&format!("SELECT count(*) {TABLES}"));
        if count_tables()? == "0" {
            if access != Access::Create {
                return Err(ServerFault::NoStore.into());
            }
            // Of several processes that try at once, one does it.
            self.answer("BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtext('retry_review'))")?;
            if count_tables()? == "0" {
                // An owner may have made the schema for a user who could not.
                if self
                    .answer("SELECT count(*) FROM pg_namespace WHERE nspname = 'retry_review'")?
                    == "0"
                {
                    self.answer("CREATE SCHEMA retry_review")?;
                }
                self.answer(&schema().replace("CREATE TABLE ", "CREATE TABLE retry_review."))?;
            }
            self.commit()?;
        }
        if self.answer(&format!("SELECT count(*) {TABLES} AND relname = 'store'"))? == "0" {
            return Err(ServerFault::Foreign.into());
        }
        check_version(&self.answer("SELECT version FROM retry_review.store")?)?;
        if matches!(access, Access::Write | Access::Create) {
            let lacking = self.answer(&format!(
                "SELECT string_agg(DISTINCT name, ', ') FROM unnest('{{SELECT,INSERT,UPDATE,DELETE}}'::text[]) name,
                 (SELECT oid {TABLES}) tables WHERE NOT has_table_privilege(oid, name)"
            ))?;
            if !lacking.is_empty() {
                return Err(ServerFault::NoRights(lacking).into());
            } else if self.answer("SHOW transaction_read_only")? == "on" {
                return Err(ServerFault::ReadOnly.into());
            }
        }
        Ok(())
    }

    /// After one silence, the answers that follow could be to anything.
    fn wait<T>(
        &self,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Cause> {
        let runtime =
            self.runtime.as_ref().filter(|_| !self.is_silent.get()).ok_or(ServerFault::Silent)?;
        let answer = runtime.block_on(async { tokio::time::timeout(self.patience, work).await });
        self.is_silent.set(answer.is_err());
        Ok(answer.map_err(|_| ServerFault::Silent)??)
    }

    /// Runs statements with no parameters, and gives the last value that they return.
    fn answer(&self, sql: &str) -> Result<String, Cause> {
        let messages = self.wait(self.client.simple_query(sql))?;
        let last = messages.iter().rev().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.get(0),
            _ => None,
        });
        Ok(last.unwrap_or_default().to_owned())
    }

    fn prepare(&self, sql: &str) -> Result<Statement, Cause> {
        if let Some(known) = self.statements.borrow().get(sql) {
            return Ok(known.clone());
        }
        let statement = self.wait(self.client.prepare(&translate(sql)))?;
        self.statements.borrow_mut().insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }
}

impl Connection for Server {
    fn query(
        &self,
        sql: &str,
        values: &[Value],
        each: &mut dyn FnMut(Row) -> ControlFlow<()>,
    ) -> Result<(), Cause> {
        let rows = self.wait(self.client.query_raw(&self.prepare(sql)?, values))?;
        let mut pages = pin!(rows.ready_chunks(1000));
        while let Some(page) = self.wait(async { Ok(pages.next().await) })? {
            for row in page {
                if each(read(&row?)?).is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn execute_each(&self, sql: &str, rows: &[Vec<Value>]) -> Result<(), Cause> {
        let statement = self.prepare(sql)?;
        rows.chunks(1000).try_for_each(|rows| {
            let sent: FuturesOrdered<_> =
                rows.iter().map(|row| self.client.execute_raw(&statement, row)).collect();
            self.wait(sent.try_for_each(|_| async { Ok(()) }))
        })
    }

    fn begin(&self) -> Result<(), Cause> {
        check_version(&self.answer(BEGIN)?)
    }

    #[cfg(feature = "cli")]
    fn begin_snapshot(&self) -> Result<(), Cause> {
        let sql = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL enable_seqscan = on;
                   SET LOCAL plan_cache_mode = force_custom_plan";
        self.answer(sql).map(drop)
    }

    fn commit(&self) -> Result<(), Cause> {
        self.answer("COMMIT").map(drop)
    }

    fn roll_back(&self) {
        // If this fails the connection is gone, which rolls back too.
        let _ = self.answer("ROLLBACK");
    }

    fn be_impatient(&mut self) -> Result<(), Cause> {
        self.patience = IMPATIENT_WAIT;
        Ok(())
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }
}

// The usual drop of a runtime blocks, and so panics inside another.
impl Drop for Server {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn check_version(stored: &str) -> Result<(), Cause> {
    match stored.parse() {
        Ok(VERSION) => Ok(()),
        Ok(version) if version > VERSION => Err(Cause::Newer(version)),
        _ => Err(ServerFault::Foreign.into()),
    }
}

fn schema() -> String {
    let words = [" STRICT, WITHOUT ROWID", " STRICT", " AUTOINCREMENT"];
    let sql =
        words.iter().fold([RECORDS, ITEMS, LEDGER].concat(), |sql, word| sql.replace(word, ""));
    // Both stores then sort alike.
    sql.replace(" INTEGER", " BIGINT").replace(" TEXT", r#" TEXT COLLATE "C""#)
}

fn translate(sql: &str) -> String {
    let now = "CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)";
    let sql = sql.replace("IN (?)", "= ANY(?)").replace("NOW_MS", now);
    let numbered = sql.split('?').enumerate().map(|(number, part)| match number {
        0 => part.to_owned(),
        _ if part.starts_with(|c: char| c.is_ascii_digit()) => format!("${part}"),
        _ => format!("${number}{part}"),
    });
    numbered.collect()
}

fn read(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    let values = row.columns().iter().enumerate().map(|(at, column)| {
        Ok(match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<i64>>(at)?.into(),
            Type::INT4 => row.try_get::<_, Option<i32>>(at)?.map(i64::from).into(),
            Type::BOOL => row.try_get::<_, Option<bool>>(at)?.into(),
            _ => row.try_get::<_, Option<String>>(at)?.into(),
        })
    });
    Ok(Row(values.collect::<Result<Vec<Value>, _>>()?.into_iter()))
}

impl ToSql for Value {
    fn to_sql(
        &self,
        of: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        // PostgreSQL's text cannot hold it.
        let without_nul = |text: &String| text.replace('\0', " ");
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Int(number) => number.to_sql_checked(of, out),
            Self::Text(text) => without_nul(text).to_sql_checked(of, out),
            Self::Ints(list) => list.to_sql_checked(of, out),
            Self::Texts(list) => {
                list.iter().map(without_nul).collect::<Vec<_>>().to_sql_checked(of, out)
            }
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
