//! The database handle: one set of queries on SQLite and PostgreSQL.
//!
//! A transaction is a plain closure that runs on a database thread. It cannot await, so it cannot span a network call.
//!
//! Queries number their parameters `$1, $2`. SQLite runs one transaction at a time; PostgreSQL runs them side by side
//! at `READ COMMITTED`, so a transaction that decides from a row must lock it, by changing it or by ending its query
//! in `FOR UPDATE`, `FOR UPDATE SKIP LOCKED`, `FOR NO KEY UPDATE` or `FOR SHARE`. SQLite is not shown those words.
//!
//! A change whose result is not needed is [sent](Tx::send). On PostgreSQL it then costs no round trip of its own.

pub mod dump;
mod migrate;
mod notify;
mod pipeline;
mod postgres;
mod queue;
mod sqlite;
mod value;
mod workers;

use std::fmt::Write;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::Arc;

pub use migrate::Migration;
pub use value::{FromRow, FromValue, Json, Param, Row, Value, from_word, to_word};

use crate::lanes::Lane;
use crate::metrics::{Counter, Histogram, Metrics};
use crate::secrets::Secret;
use crate::wake::Signals;
use crate::{AccountId, Clock, Error, Result, Time};
use queue::Queue;

/// Rows of one statement. Each number of them is a statement that every connection keeps prepared.
const APPENDED_AT_ONCE: usize = 4;

#[derive(Clone, Debug)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Secret),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    /// The time by the database's own clock, as an expression.
    pub fn clock(self) -> &'static str {
        match self {
            Dialect::Sqlite => "CAST(unixepoch('subsec') * 1000 AS BIGINT)",
            Dialect::Postgres => "CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)",
        }
    }

    /// A new `SERIAL` id of the table, as an expression. The table's next row must be given it.
    pub fn next_id(self, table: &str) -> String {
        match self {
            Dialect::Sqlite => format!("COALESCE((SELECT seq FROM sqlite_sequence WHERE name = '{table}'), 0) + 1"),
            Dialect::Postgres => format!("nextval('{table}_id_seq')"),
        }
    }

    /// A small number that mostly differs among transactions that run side by side, as an expression. A total that is
    /// kept in one row for each does not make them take turns.
    pub fn shard(self) -> &'static str {
        match self {
            Dialect::Sqlite => "0",
            Dialect::Postgres => "pg_backend_pid() % 16",
        }
    }
}

/// The database's threads end when the last clone is dropped.
#[derive(Clone)]
pub struct Db {
    open: Arc<Open>,
    lane: Lane,
}

struct Open(Arc<Shared>);

/// What the handles and the threads have in common.
struct Shared {
    reads: Queue,
    writes: Queue,
    /// Served on PostgreSQL alone.
    urgent: Queue,
    dialect: Dialect,
    clock: Clock,
    signals: Signals,
    statements: Counter,
    transactions: Counter,
    commits: Histogram,
}

impl Shared {
    fn new(dialect: Dialect, signals: Signals, clock: Clock, metrics: &Metrics) -> Self {
        Self {
            reads: Queue::default(),
            writes: Queue::default(),
            urgent: Queue::default(),
            dialect,
            clock,
            signals,
            statements: metrics.counter("db_statements", "Statements, without those that begin and commit"),
            transactions: metrics.counter("db_transactions", "Transactions, those that only read too"),
            commits: metrics.seconds("db_commit", "How long commits took"),
        }
    }
}

impl Location {
    /// Runs one transaction of any length on a connection of its own. It blocks, and migrates nothing.
    /// One that only reads sees the database as it was at its beginning.
    pub fn alone<T>(&self, is_writing: bool, transaction: impl FnOnce(&mut Tx) -> Result<T>) -> Result<T> {
        let run = |driver: &mut dyn Driver, dialect| {
            let shared = Shared::new(dialect, Signals::default(), Clock::default(), &Metrics::default());
            let mut tx = Tx::new(driver, &shared);
            let done = transaction(&mut tx)?;
            tx.send_appended()?;
            tx.driver.script("COMMIT").map(|()| done)
        };
        match self {
            Location::Sqlite(path) => sqlite::alone(path, is_writing, |driver| run(driver, Dialect::Sqlite)),
            Location::Postgres(url) => {
                postgres::Server::at(url)?.alone(is_writing, |driver| run(driver, Dialect::Postgres))
            }
        }
    }

    /// Moves SQLite's log into its file, so that a copy of that file alone is whole. It blocks.
    pub fn settle(&self) -> Result<()> {
        if let Location::Sqlite(path) = self { sqlite::settle(path) } else { Ok(()) }
    }

    /// Empties SQLite's log beside a running instance, unless it is being read. It blocks.
    pub fn empty_log(&self) -> Result<()> {
        if let Location::Sqlite(path) = self { sqlite::empty_log(path) } else { Ok(()) }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        [&self.0.reads, &self.0.writes, &self.0.urgent].into_iter().for_each(|queue| queue.workers.close());
    }
}

impl Db {
    /// Connects, and brings the tables up to date. A database from a newer release is refused untouched.
    pub async fn open(location: Location, migrations: Vec<Migration>, clock: Clock, metrics: &Metrics) -> Result<Self> {
        let open = |dialect, signals| Open(Arc::new(Shared::new(dialect, signals, clock, metrics)));
        let open = match location {
            Location::Sqlite(path) => {
                sqlite::copy_before(&path, &migrations)?;
                let open = open(Dialect::Sqlite, Signals::default());
                sqlite::start(&path, &open.0).map(|()| open)
            }
            Location::Postgres(url) => {
                let server = postgres::Server::at(&url)?;
                let open = open(Dialect::Postgres, notify::start(&server)?);
                server.start(&open.0).map(|()| open)
            }
        }?;
        let db = Self { open: Arc::new(open), lane: None };
        db.write(move |tx| migrate::run(tx, &migrations)).await?;
        Ok(db)
    }

    /// A handle whose work queues behind that account's alone. Accounts take turns.
    pub fn of(&self, account: &AccountId) -> Self {
        Self { open: self.open.clone(), lane: Some(account.clone()) }
    }

    /// Runs queries that change nothing. Each sees all that was committed before it.
    pub async fn read<T, F>(&self, queries: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut Conn) -> Result<T> + Send + 'static,
    {
        self.open.0.reads.submit(self.lane.clone(), move |tx| queries(tx)).await
    }

    /// Runs a transaction, and returns once it is synced to disk. An error undoes all of it.
    /// Once polled, it goes on even if this future is dropped.
    pub async fn write<T, F>(&self, transaction: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        self.open.0.writes.submit(self.lane.clone(), transaction).await
    }

    /// On PostgreSQL it has a connection of its own, since all the others may be waiting for a frozen node's locks.
    pub(crate) async fn write_urgently(
        &self,
        transaction: impl FnOnce(&mut Tx) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let Shared { writes, urgent, dialect, .. } = &*self.open.0;
        if *dialect == Dialect::Postgres { urgent } else { writes }.submit(None, transaction).await
    }

    pub fn signals(&self) -> &Signals {
        &self.open.0.signals
    }

    pub fn dialect(&self) -> Dialect {
        self.open.0.dialect
    }

    pub fn now(&self) -> Time {
        self.open.0.clock.now()
    }
}

/// A connection that can read.
pub struct Conn<'a> {
    driver: &'a mut dyn Driver,
    shared: &'a Shared,
    now: Time,
    appended: Option<Appended>,
}

/// Rows that are still to be sent.
struct Appended {
    table: &'static str,
    width: usize,
    values: Vec<Value<'static>>,
}

impl Conn<'_> {
    pub fn all<T: FromRow>(&mut self, sql: &str, params: &[&dyn Param]) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.each(sql, params, |item| found.push(item))?;
        Ok(found)
    }

    /// Hands over one row at a time, for results that should not all be in memory.
    pub fn each<T: FromRow>(&mut self, sql: &str, params: &[&dyn Param], mut take: impl FnMut(T)) -> Result<()> {
        self.run(sql, params, &mut |row| T::from_row(row).map(&mut take)).map(drop)
    }

    /// For a query whose columns are only known at run time.
    pub fn each_row(
        &mut self,
        sql: &str,
        params: &[&dyn Param],
        mut take: impl FnMut(&mut Row) -> Result<()>,
    ) -> Result<()> {
        self.run(sql, params, &mut take).map(drop)
    }

    /// The row of a query that gives one or none.
    pub fn get<T: FromRow>(&mut self, sql: &str, params: &[&dyn Param]) -> Result<Option<T>> {
        Ok(self.all(sql, params)?.pop())
    }

    /// The row of a query that always gives one.
    pub fn one<T: FromRow>(&mut self, sql: &str, params: &[&dyn Param]) -> Result<T> {
        self.get(sql, params)?.ok_or_else(|| Error::internal(format!("a row is missing for: {sql}")))
    }

    /// When this transaction began.
    pub fn now(&self) -> Time {
        self.now
    }

    pub fn dialect(&self) -> Dialect {
        self.shared.dialect
    }

    fn run(&mut self, sql: &str, params: &[&dyn Param], each: &mut dyn FnMut(&mut Row) -> Result<()>) -> Result<u64> {
        self.send_appended()?;
        self.shared.statements.inc();
        self.driver.run(sql, &values_of(params)?, each)
    }

    fn send_appended(&mut self) -> Result<()> {
        let Some(Appended { table, width, values }) = self.appended.take() else { return Ok(()) };
        self.shared.statements.inc();
        self.driver.send(&format!("INSERT INTO {table} {}", values_clause(values.len() / width, width, 1)), values)
    }
}

fn values_of<'a>(params: &[&'a dyn Param]) -> Result<Vec<Value<'a>>> {
    let mut values = Vec::with_capacity(params.len());
    for &param in params {
        values.push(param.to_value()?);
    }
    Ok(values)
}

/// Such as `VALUES ($1, $2), ($3, $4)`, with parameters numbered from `first`.
pub fn values_clause(rows: usize, width: usize, first: usize) -> String {
    let mut clause = String::from("VALUES (");
    for place in 0..rows * width {
        let before = match place {
            0 => "",
            _ if place % width == 0 => "), (",
            _ => ", ",
        };
        let _ = write!(clause, "{before}${}", first + place);
    }
    clause + ")"
}

/// A connection inside a transaction.
pub struct Tx<'a> {
    conn: Conn<'a>,
    after_commit: Vec<Box<dyn FnOnce() + Send>>,
}

impl<'a> Tx<'a> {
    fn new(driver: &'a mut dyn Driver, shared: &'a Shared) -> Self {
        Self { conn: Conn { driver, shared, now: shared.clock.now(), appended: None }, after_commit: Vec::new() }
    }

    /// Returns how many rows changed.
    pub fn execute(&mut self, sql: &str, params: &[&dyn Param]) -> Result<u64> {
        self.run(sql, params, &mut |_| Ok(()))
    }

    /// Makes a change without waiting for it. It keeps its place among the statements. If it fails, so does the
    /// transaction, though the error may come only with a later statement or with the commit.
    pub fn send(&mut self, sql: &str, params: &[&dyn Param]) -> Result<()> {
        self.shared.statements.inc();
        self.driver.send(sql, values_of(params)?)
    }

    /// Adds a whole row, in one statement with those that follow it. Every query sees it, but what is only
    /// [sent](Self::send) may go ahead of it.
    pub fn append(&mut self, table: &'static str, row: &[&dyn Param]) -> Result<()> {
        let has_room = |rows: &Appended| rows.table == table && rows.values.len() < APPENDED_AT_ONCE * rows.width;
        if !self.appended.as_ref().is_none_or(has_room) {
            self.send_appended()?;
        }
        let row = values_of(row)?;
        let rows = self.appended.get_or_insert_with(|| Appended { table, width: row.len(), values: Vec::new() });
        rows.values.extend(row.into_iter().map(Value::into_owned));
        Ok(())
    }

    /// Inserts one row, and returns its `SERIAL` id. For `RETURNING`, SQLite would set up a temporary table each time.
    pub fn insert(&mut self, sql: &str, params: &[&dyn Param]) -> Result<i64> {
        match self.dialect() {
            Dialect::Sqlite => self.send(sql, params).map(|()| self.driver.last_id()),
            Dialect::Postgres => self.one(&format!("{sql} RETURNING id"), params),
        }
    }

    /// Once the transaction is on disk, wakes those who [listen](Signals::listen) on `topic`, on every node.
    pub fn announce(&mut self, topic: impl Into<String>) {
        let signals = self.shared.signals.clone();
        let topic = topic.into();
        self.after_commit(move || signals.tell_all(&topic));
    }

    /// Runs `action` once the transaction is on disk, and never if it is undone. It must not block.
    pub fn after_commit(&mut self, action: impl FnOnce() + Send + 'static) {
        self.after_commit.push(Box::new(action));
    }
}

impl<'a> Deref for Tx<'a> {
    type Target = Conn<'a>;

    fn deref(&self) -> &Conn<'a> {
        &self.conn
    }
}

impl DerefMut for Tx<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.conn
    }
}

/// What each database supplies.
trait Driver {
    /// Runs one statement, hands over each row, and returns how many rows changed.
    fn run(&mut self, sql: &str, params: &[Value], each: &mut dyn FnMut(&mut Row) -> Result<()>) -> Result<u64>;
    /// Runs a change no later than the next statement.
    fn send(&mut self, sql: &str, params: Vec<Value>) -> Result<()> {
        self.run(sql, &params, &mut |_| Ok(())).map(drop)
    }
    /// Of the row that SQLite inserted last.
    fn last_id(&self) -> i64 {
        0
    }
    /// Runs several statements that take no parameters.
    fn script(&mut self, sql: &str) -> Result<()>;
}

fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = std::thread::Builder::new().name(name.into()).spawn(body);
    spawned.map(drop).map_err(|error| Error::internal(format!("no thread for the database: {error}")))
}
