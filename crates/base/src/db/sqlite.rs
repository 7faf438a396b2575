//! SQLite: one thread that writes, syncing every transaction that is waiting in one commit, and a few that read.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode};

use super::value::unexpected;
use super::{Dialect, Driver, Row, Value, Work, spawn};
use crate::{Clock, Error, Result};

const READERS: usize = 2;
/// Transactions in one commit. It bounds how long the first of them waits.
const GROUP: usize = 256;

type Queue = flume::Receiver<Box<dyn Work>>;

pub(super) fn start(path: &Path, reads: Queue, writes: Queue, clock: &Clock) -> Result<()> {
    let open = |pragmas| Sqlite::open(path, pragmas).map_err(|error| error.during(path.display()));
    let (writer, writer_clock) = (
        open("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON")?,
        clock.clone(),
    );
    spawn("db-write", move || writer.write(&writes, &writer_clock))?;
    for _ in 0..READERS {
        let (mut reader, reads, clock) = (open("PRAGMA query_only = ON")?, reads.clone(), clock.clone());
        spawn("db-read", move || {
            for mut work in reads {
                let begun = reader.command("BEGIN").map(|()| work.run(&mut reader, clock.now()));
                let _ = reader.command("ROLLBACK");
                work.finish(begun.map(drop));
            }
        })?;
    }
    Ok(())
}

struct Sqlite {
    connection: Connection,
    translations: HashMap<String, String>,
}

impl Sqlite {
    fn open(path: &Path, pragmas: &str) -> Result<Self> {
        let connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(5))?;
        connection.execute_batch(pragmas)?;
        connection.execute_batch("PRAGMA temp_store = MEMORY")?;
        connection.set_prepared_statement_cache_capacity(256);
        Ok(Self { connection, translations: HashMap::new() })
    }

    fn write(mut self, queue: &Queue, clock: &Clock) {
        while let Ok(first) = queue.recv() {
            let mut group = vec![first];
            let committed = self.commit_group(&mut group, queue, clock);
            if !self.connection.is_autocommit() {
                let _ = self.command("ROLLBACK");
            }
            for work in group {
                work.finish(committed.clone());
            }
        }
    }

    /// Runs the group's one member, and all that queue up meanwhile. Each has a savepoint, so it fails alone.
    fn commit_group(&mut self, group: &mut Vec<Box<dyn Work>>, queue: &Queue, clock: &Clock) -> Result<()> {
        self.command("BEGIN IMMEDIATE")?;
        while let Some(work) = group.last_mut() {
            self.command("SAVEPOINT work")?;
            let keep = work.run(self, clock.now());
            if self.connection.is_autocommit() {
                // A full disk or an I/O error makes SQLite undo the whole transaction.
                return Err(unavailable("a write to the disk failed"));
            }
            if !keep {
                self.command("ROLLBACK TO work")?;
            }
            self.command("RELEASE work")?;
            match (group.len() < GROUP).then(|| queue.try_recv()) {
                Some(Ok(next)) => group.push(next),
                _ => break,
            }
        }
        self.command("COMMIT")
    }

    fn command(&self, sql: &str) -> Result<()> {
        self.connection.prepare_cached(sql)?.raw_execute()?;
        Ok(())
    }
}

impl Driver for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn run(&mut self, sql: &str, params: &[Value], each: &mut dyn FnMut(&mut Row) -> Result<()>) -> Result<u64> {
        let translated = match self.translations.get(sql) {
            Some(known) => known,
            None => self.translations.entry(sql.into()).or_insert(translate(sql)),
        };
        let mut statement = self.connection.prepare_cached(translated)?;
        for (index, param) in params.iter().enumerate() {
            let value = match param {
                Value::Null => ValueRef::Null,
                Value::Int(number) => ValueRef::Integer(*number),
                Value::Text(text) => ValueRef::Text(text.as_bytes()),
                Value::Bytes(bytes) => ValueRef::Blob(bytes),
            };
            statement.raw_bind_parameter(index + 1, ToSqlOutput::Borrowed(value))?;
        }
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            let column = |index| match row.get_ref(index)? {
                ValueRef::Null => Ok(Value::Null),
                ValueRef::Integer(number) => Ok(Value::Int(number)),
                ValueRef::Text(text) => Ok(Value::Text(String::from_utf8_lossy(text))),
                ValueRef::Blob(bytes) => Ok(Value::Bytes(bytes)),
                ValueRef::Real(_) => Err(unexpected("an integer")),
            };
            each(&mut Row { column: &column, next: 0 })?;
        }
        Ok(self.connection.changes())
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }
}

/// SQLite would number `$2, $1` in the order that they appear, and it has no row locks.
fn translate(sql: &str) -> String {
    sql.trim_end_matches("FOR UPDATE").trim_end_matches("FOR SHARE").replace('$', "?")
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::*;
        match error.sqlite_error_code() {
            Some(DiskFull | SystemIoFailure | DatabaseBusy | CannotOpen | ReadOnly) => unavailable(&error.to_string()),
            Some(NotADatabase | DatabaseCorrupt) => Error::internal(format!("the database is damaged: {error}"))
                .hint("restore it from a backup, or move it away to start afresh"),
            _ => Error::internal(format!("the database refused a statement: {error}")),
        }
    }
}

fn unavailable(cause: &str) -> Error {
    Error::internal(format!("the database cannot be written: {cause}"))
        .hint("check that the data folder's disk has room, and that Murre's user may write there")
        .retry_after(1)
}
