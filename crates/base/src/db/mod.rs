//! The database handle: one set of queries on SQLite and PostgreSQL.
//!
//! A transaction is a plain closure that runs on a database thread. It cannot await, so it cannot span a network call.
//!
//! Queries number their parameters `$1, $2`. SQLite runs one transaction at a time; PostgreSQL runs them side by side
//! at `READ COMMITTED`, so a transaction that decides from a row must lock it, by changing it or by ending its query
//! in `FOR UPDATE` or `FOR SHARE`. SQLite is not shown those words.

mod migrate;
mod postgres;
mod sqlite;
mod value;

use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use tokio::sync::oneshot;

pub use migrate::Migration;
pub use value::{FromRow, FromValue, Json, Param, Row, Value, from_word, to_word};

use crate::secrets::Secret;
use crate::{Clock, Error, Result, Time};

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

/// The database's threads end when the last clone is dropped.
#[derive(Clone)]
pub struct Db {
    reads: flume::Sender<Box<dyn Work>>,
    writes: flume::Sender<Box<dyn Work>>,
    dialect: Dialect,
    clock: Clock,
}

impl Db {
    /// Connects, and brings the tables up to date. A database from a newer release is refused untouched.
    pub async fn open(location: Location, migrations: Vec<Migration>, clock: Clock) -> Result<Self> {
        let ((reads, to_read), (writes, to_write)) = (flume::unbounded(), flume::unbounded());
        let dialect = match location {
            Location::Sqlite(path) => sqlite::start(&path, to_read, to_write, &clock).map(|()| Dialect::Sqlite),
            Location::Postgres(url) => postgres::start(&url, to_read, to_write, &clock).map(|()| Dialect::Postgres),
        }?;
        let db = Self { reads, writes, dialect, clock };
        db.write(move |tx| migrate::run(tx, &migrations)).await?;
        Ok(db)
    }

    /// Runs queries that change nothing. Each sees all that was committed before it.
    pub async fn read<T, F>(&self, queries: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut Conn) -> Result<T> + Send + 'static,
    {
        submit(&self.reads, move |tx| queries(tx)).await
    }

    /// Runs a transaction, and returns once it is synced to disk. An error undoes all of it.
    /// Once polled, it goes on even if this future is dropped.
    pub async fn write<T, F>(&self, transaction: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        submit(&self.writes, transaction).await
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }
}

/// A connection that can read.
pub struct Conn<'a> {
    driver: &'a mut dyn Driver,
    now: Time,
}

impl Conn<'_> {
    pub fn all<T: FromRow>(&mut self, sql: &str, params: &[&dyn Param]) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.each(sql, params, |item| found.push(item))?;
        Ok(found)
    }

    /// Hands over one row at a time, for results that should not all be in memory.
    pub fn each<T: FromRow>(&mut self, sql: &str, params: &[&dyn Param], mut take: impl FnMut(T)) -> Result<()> {
        self.driver.run(sql, &values(params)?, &mut |row| T::from_row(row).map(&mut take)).map(drop)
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
        self.driver.dialect()
    }
}

/// A connection inside a transaction.
pub struct Tx<'a> {
    conn: Conn<'a>,
    after_commit: Vec<Box<dyn FnOnce() + Send>>,
}

impl Tx<'_> {
    /// Returns how many rows changed.
    pub fn execute(&mut self, sql: &str, params: &[&dyn Param]) -> Result<u64> {
        self.conn.driver.run(sql, &values(params)?, &mut |_| Ok(()))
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

fn values<'a>(params: &'a [&'a dyn Param]) -> Result<Vec<Value<'a>>> {
    params.iter().map(|param| param.to_value()).collect()
}

/// What each database supplies.
trait Driver {
    fn dialect(&self) -> Dialect;
    /// Runs one statement, hands over each row, and returns how many rows changed.
    fn run(&mut self, sql: &str, params: &[Value], each: &mut dyn FnMut(&mut Row) -> Result<()>) -> Result<u64>;
    /// Runs several statements that take no parameters.
    fn script(&mut self, sql: &str) -> Result<()>;
}

/// A closure on its way to a database thread.
trait Work: Send {
    /// Runs it, and says whether to keep what it changed.
    fn run(&mut self, driver: &mut dyn Driver, now: Time) -> bool;
    /// Answers the caller, given how the commit went.
    fn finish(self: Box<Self>, committed: Result<()>);
}

struct Task<F, T> {
    body: Option<F>,
    result: Option<Result<T>>,
    after_commit: Vec<Box<dyn FnOnce() + Send>>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnOnce(&mut Tx) -> Result<T> + Send> Work for Task<F, T> {
    fn run(&mut self, driver: &mut dyn Driver, now: Time) -> bool {
        let Some(body) = self.body.take() else { return false };
        let mut tx = Tx { conn: Conn { driver, now }, after_commit: Vec::new() };
        let result = catch_unwind(AssertUnwindSafe(|| body(&mut tx)));
        self.after_commit = tx.after_commit;
        self.result.insert(result.unwrap_or_else(|_| Err(Error::internal("a transaction panicked")))).is_ok()
    }

    fn finish(self: Box<Self>, committed: Result<()>) {
        let result = match (self.result, committed) {
            (Some(Err(error)), _) | (_, Err(error)) => Err(error),
            (Some(Ok(value)), Ok(())) => {
                self.after_commit.into_iter().for_each(|action| action());
                Ok(value)
            }
            (None, Ok(())) => Err(stopped()),
        };
        let _ = self.reply.send(result);
    }
}

async fn submit<T, F>(queue: &flume::Sender<Box<dyn Work>>, body: F) -> Result<T>
where
    T: Send + 'static,
    F: FnOnce(&mut Tx) -> Result<T> + Send + 'static,
{
    let (reply, answer) = oneshot::channel();
    let task = Task { body: Some(body), result: None, after_commit: Vec::new(), reply };
    queue.send(Box::new(task)).map_err(|_| stopped())?;
    answer.await.map_err(|_| stopped())?
}

fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = std::thread::Builder::new().name(name.into()).spawn(body);
    spawned.map(drop).map_err(|error| Error::internal(format!("no thread for the database: {error}")))
}

fn stopped() -> Error {
    Error::internal("the database's thread has stopped")
}
