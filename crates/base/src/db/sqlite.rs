//! SQLite: one thread that writes, syncing every transaction that is waiting in one commit, and a few that read.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, PrepFlags, Statement};

use super::queue::Work;
use super::value::unexpected;
use super::{Driver, Migration, Row, Shared, Value, spawn};
use crate::{Error, Result};

const READERS: usize = 3;
/// Transactions join a commit for this long. It bounds how long the first of them waits.
const GROUP: Duration = Duration::from_millis(4);

/// The log is copied into the database at 16 MB, so a page that changes with every commit is copied seldom.
/// What is deleted is overwritten with zeros.
const WRITER: &str =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
    PRAGMA foreign_keys = ON; PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432";

pub(super) fn start(path: &Path, shared: &Arc<Shared>) -> Result<()> {
    let thread = |name, pragmas, serve: fn(Sqlite, &Shared)| {
        let connection = open(path, pragmas).map_err(|error| error.during(path.display()))?;
        let shared = shared.clone();
        spawn(name, move || serve(Sqlite { connection: &connection, statements: HashMap::new() }, &shared))
    };
    thread("db-write", WRITER, |sqlite, shared| sqlite.write(shared))?;
    shared.reads.workers.spare_one_of(READERS);
    (0..READERS).try_for_each(|_| thread("db-read", "PRAGMA query_only = ON", |sqlite, shared| sqlite.read(shared)))
}

pub(super) fn alone<T>(path: &Path, is_writing: bool, work: impl FnOnce(&mut dyn Driver) -> Result<T>) -> Result<T> {
    let connection = open(path, if is_writing { WRITER } else { "" }).map_err(|error| error.during(path.display()))?;
    connection
        .execute_batch(&format!("PRAGMA temp_store = FILE; BEGIN {}", if is_writing { "IMMEDIATE" } else { "" }))?;
    work(&mut Sqlite { connection: &connection, statements: HashMap::new() })
}

pub(super) fn settle(path: &Path) -> Result<()> {
    Ok(open(path, WRITER)?.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
}

/// The log has earlier states of pages, with text that was erased since. Writes wait while it is emptied, so this
/// gives way to a long reader, such as a backup.
pub(super) fn empty_log(path: &Path) -> Result<()> {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    if std::fs::metadata(log).is_ok_and(|log| log.len() > 0) {
        let connection = open(path, WRITER)?;
        connection.busy_timeout(Duration::from_millis(100))?;
        connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(TRUNCATE)")?;
    }
    Ok(())
}

/// Keeps a database that is about to be migrated as the release before can open it.
pub(super) fn copy_before(path: &Path, migrations: &[Migration]) -> Result<()> {
    let connection = open(path, "").map_err(|error| error.during(path.display()))?;
    let has_tables =
        connection.table_exists(None, "migrations").map_err(|error| Error::from(error).during(path.display()))?;
    let count = || connection.query_one("SELECT COUNT(*) FROM migrations", [], |row| row.get::<_, u32>(0));
    let applied = if has_tables { count()? as usize } else { return Ok(()) };
    if applied < migrations.len() {
        let draft = path.with_extension("db.copying");
        let copy = path.with_extension(format!("db.before-{}", migrations.len()));
        let _ = std::fs::remove_file(&draft);
        let failed = |cause: String| unavailable(&cause).during("no copy could be made before the upgrade");
        connection.execute("VACUUM INTO ?1", [draft.to_string_lossy()]).map_err(|error| failed(error.to_string()))?;
        let kept = std::fs::File::open(&draft).and_then(|file| {
            file.set_permissions(std::fs::metadata(path)?.permissions())?;
            file.sync_all().and_then(|()| std::fs::rename(&draft, &copy))
        });
        kept.map_err(|error| failed(error.to_string()))?;
        tracing::info!("the database is upgraded; {} has it as it was", copy.display());
        // Release 0.1.0 left what it deleted in the free pages.
        if let Err(error) = connection.execute_batch("PRAGMA secure_delete = ON; PRAGMA temp_store = FILE; VACUUM") {
            tracing::warn!("the database's free pages could not be cleared: {error}");
        }
    }
    Ok(())
}

fn open(path: &Path, pragmas: &str) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    connection.execute_batch(pragmas)?;
    connection.execute_batch("PRAGMA temp_store = MEMORY")?;
    // Without it, a query that could use a partial index is planned anew for each value of its parameters.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    Ok(connection)
}

struct Sqlite<'c> {
    connection: &'c Connection,
    statements: HashMap<String, Statement<'c>>,
}

impl Sqlite<'_> {
    fn read(mut self, shared: &Shared) {
        for mut work in shared.reads.workers.join() {
            let begun = self.command("BEGIN").map(|()| work.run(&mut self, shared));
            let _ = self.command("ROLLBACK");
            work.finish(begun.map(drop));
        }
    }

    fn write(mut self, shared: &Shared) {
        for first in shared.writes.workers.join() {
            let mut group = vec![first];
            let committed = self.commit_group(&mut group, shared);
            if !self.connection.is_autocommit() {
                let _ = self.command("ROLLBACK");
            }

            for work in group {
                work.finish(committed.clone());
            }
        }
    }

    /// Runs the group's one member, and all that queue up meanwhile. Each fails alone.
    fn commit_group(&mut self, group: &mut Vec<Box<dyn Work>>, shared: &Shared) -> Result<()> {
        self.command("BEGIN IMMEDIATE")?;
        let opened = Instant::now();
        while let [earlier @ .., work] = &mut group[..] {
            // A savepoint copies every page that is changed under it, and the first has nothing to keep apart from.
            let is_first = earlier.is_empty();
            if !is_first {
                self.command("SAVEPOINT work")?;
            }
            let keep = work.run(self, shared);
            if self.connection.is_autocommit() {
                // A full disk or an I/O error makes SQLite undo the whole transaction.
                return Err(unavailable("a write to the disk failed"));
            }
            match (is_first, keep) {
                (true, true) => {}
                (true, false) => return self.command("ROLLBACK"),
                (false, true) => self.command("RELEASE work")?,
                (false, false) => self.script("ROLLBACK TO work; RELEASE work")?,
            }
            let Some(next) = (opened.elapsed() < GROUP).then(|| shared.writes.workers.ready()).flatten() else { break };
            group.push(next);
        }
        let begun = Instant::now();
        self.command("COMMIT").inspect(|()| shared.commits.observe(begun.elapsed().as_secs_f64()))
    }

    fn command(&mut self, sql: &str) -> Result<()> {
        self.run(sql, &[], &mut |_| Ok(())).map(drop)
    }
}

impl Driver for Sqlite<'_> {
    fn run(&mut self, sql: &str, params: &[Value], each: &mut dyn FnMut(&mut Row) -> Result<()>) -> Result<u64> {
        let statement = match self.statements.get_mut(sql) {
            Some(known) => known,
            None => {
                let prepared =
                    self.connection.prepare_with_flags(&translate(sql), PrepFlags::SQLITE_PREPARE_PERSISTENT);
                self.statements.entry(sql.into()).or_insert(prepared?)
            }
        };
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
                ValueRef::Blob(bytes) => Ok(Value::Bytes(bytes.into())),
                ValueRef::Real(_) => Err(unexpected("an integer")),
            };
            each(&mut Row { column: &column, next: 0 })?;
        }
        drop(rows);
        // It holds a copy of each, and some are megabytes.
        statement.clear_bindings();
        Ok(self.connection.changes())
    }

    fn last_id(&self) -> i64 {
        self.connection.last_insert_rowid()
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }
}

/// SQLite would number `$2, $1` in the order that they appear, and it has no row locks.
fn translate(sql: &str) -> String {
    let locks = ["FOR UPDATE", "FOR NO KEY UPDATE", "FOR SHARE"];
    let end = locks.into_iter().filter_map(|words| sql.find(words)).min();
    sql[..end.unwrap_or(sql.len())].replace('$', "?")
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
