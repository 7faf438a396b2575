//! PostgreSQL: a thread for each connection. The server groups their commits by itself.

use std::borrow::Cow;
use std::num::NonZero;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_postgres::Config;
use tokio_postgres::error::Severity;
use tokio_postgres::types::private::BytesMut;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::pipeline::{Last, Pipeline, Sent};
use super::queue::{Liveness, Work};
use super::{Driver, Queue, Row, Shared, Value, spawn};
use crate::secrets::Secret;
use crate::text::root_cause;
use crate::{Error, Result};

const READERS: usize = 3;
/// Two for each core, within these bounds. More only crowd the cores, which a small machine shares with the server.
const WRITERS: RangeInclusive<usize> = 4..=6;
/// Changes that wait for a round trip.
const UNSENT: usize = 256;

/// Statements follow `BEGIN` before it has answered. Should it fail, they can change nothing.
const ALONE: &str = "SET client_min_messages = error; SET default_transaction_read_only = on";
/// A node that freezes inside a transaction must not keep its locks from the others.
const OF_A_NODE: &str = "SET client_min_messages = error; SET default_transaction_read_only = on;
    SET idle_in_transaction_session_timeout = '5s'";

#[derive(Clone)]
pub(super) struct Server {
    config: Config,
    tls: MakeRustlsConnect,
    pub liveness: Arc<Liveness>,
}

impl Server {
    pub fn at(url: &Secret) -> Result<Self> {
        let mut config: Config = url.expose().parse().map_err(|error| {
            Error::invalid(format!("the database's address cannot be read: {}", root_cause(&error)))
                .hint("write it as postgres://USER:PASSWORD@HOST/DATABASE")
        })?;
        config.connect_timeout(Duration::from_secs(5)).tcp_user_timeout(Duration::from_secs(30));
        config.keepalives_idle(Duration::from_secs(30));
        let tls = crate::tls::client_config()?;
        Ok(Self { config, tls: MakeRustlsConnect::new(tls), liveness: Arc::default() })
    }

    pub fn start(&self, shared: &Arc<Shared>) -> Result<()> {
        let threads = |queue: fn(&Shared) -> &Queue, count: usize, is_writing| {
            queue(shared).liveness.get_or_init(|| self.liveness.clone());
            queue(shared).workers.spare_one_of(count);
            (0..count).try_for_each(|place| {
                let server = self.clone();
                let shared = shared.clone();
                spawn("db", move || {
                    let workers = &queue(&shared).workers;
                    let is_express = count > 1 && place == count - 1;
                    let worker = if is_express { workers.join_as_express() } else { workers.join() };
                    server.serve(worker, is_writing, &shared);
                })
            })
        };
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        threads(|shared| &shared.reads, READERS, false)?;
        threads(|shared| &shared.writes, (2 * cores).clamp(*WRITERS.start(), *WRITERS.end()), true)?;
        threads(|shared| &shared.urgent, 1, true)
    }

    /// A client that waits for each statement.
    pub fn connect(&self, first: &str) -> Result<postgres::Client> {
        let connecting = postgres::Config::from(self.config.clone()).connect(self.tls.clone());
        let mut client = connecting.map_err(|error| unavailable(&error))?;
        client.batch_execute(first)?;
        Ok(client)
    }

    pub fn alone<T>(&self, is_writing: bool, work: impl FnOnce(&mut dyn Driver) -> Result<T>) -> Result<T> {
        let mut session = Session::new(self, ALONE, is_writing);
        session.script("").and_then(|()| work(&mut session))
    }

    fn serve(&self, worker: impl Iterator<Item = Box<dyn Work>>, is_writing: bool, shared: &Shared) {
        let mut session = Session::new(self, OF_A_NODE, is_writing);
        for mut work in worker {
            let keep = work.run(&mut session, shared);
            if keep && is_writing {
                let begun = Instant::now();
                work.finish(session.commit().inspect(|()| shared.commits.observe(begun.elapsed().as_secs_f64())));
            } else {
                work.finish(session.failure.take_if(|failure| failure.retry_after.is_some()).map_or(Ok(()), Err));
            }
            session.reset();
        }
    }
}

/// One connection's transactions, one after another. Each begins with its first statement.
struct Session<'a> {
    server: &'a Server,
    settings: &'static str,
    begin: &'static str,
    pipeline: Option<Pipeline>,
    is_begun: bool,
    unsent: Vec<Sent>,
    /// What was sent has failed, so all that follows does.
    failure: Option<Error>,
}

impl<'a> Session<'a> {
    fn new(server: &'a Server, settings: &'static str, is_writing: bool) -> Self {
        let begin = if is_writing { "BEGIN READ WRITE" } else { "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" };
        Self { server, settings, begin, pipeline: None, is_begun: false, unsent: Vec::new(), failure: None }
    }

    fn commit(&mut self) -> Result<()> {
        if self.is_begun || self.failure.is_some() {
            self.script("COMMIT")?;
        }
        self.is_begun = false;
        Ok(())
    }

    /// Undoes what was not committed.
    fn reset(&mut self) {
        self.unsent.clear();
        self.failure = None;
        if std::mem::take(&mut self.is_begun) {
            self.pipeline.take_if(|pipeline| pipeline.exchange(&[], &mut Last::Script("ROLLBACK")).is_err());
        }
    }

    fn round_trip(&mut self, last: &mut Last) -> Result<u64> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let answer = match self.pipeline.as_mut().filter(|_| self.is_begun) {
            Some(pipeline) => pipeline.exchange(&std::mem::take(&mut self.unsent), last),
            None => self.begin_with(last),
        };
        // PostgreSQL would answer a later `COMMIT` with no error, and roll back.
        answer.inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// A kept connection may have been closed since its last use. That shows here, before it has given any row.
    fn begin_with(&mut self, last: &mut Last) -> Result<u64> {
        let begin = [Sent { sql: self.begin.into(), params: Vec::new() }];
        self.is_begun = true;
        if let Some(kept) = &mut self.pipeline {
            match kept.exchange(&begin, last) {
                Err(error) if error.retry_after.is_some() && !kept.has_answered() => self.pipeline = None,
                answer => return answer,
            }
        }
        let Server { config, tls, liveness } = self.server;
        let mut new = Pipeline::connect(config, tls.clone(), liveness.clone())?;
        new.exchange(&[], &mut Last::Script(self.settings))?;
        self.pipeline.insert(new).exchange(&begin, last)
    }
}

impl Driver for Session<'_> {
    fn run(&mut self, sql: &str, params: &[Value], each: &mut dyn FnMut(&mut Row) -> Result<()>) -> Result<u64> {
        // A row that its reader refuses is no failure of the transaction.
        let mut taken = Ok(());
        let mut take = |row: &tokio_postgres::Row| {
            if taken.is_ok() {
                taken = each(&mut Row { column: &|index| column(row, index), next: 0 });
            }
        };
        let changed = self.round_trip(&mut Last::Query { sql, params, take: &mut take })?;
        taken.map(|()| changed)
    }

    fn send(&mut self, sql: &str, params: Vec<Value>) -> Result<()> {
        // The first statement is waited for, so that no commit goes to a database that has not answered.
        if !self.is_begun || self.unsent.len() == UNSENT {
            return self.run(sql, &params, &mut |_| Ok(())).map(drop);
        }
        self.unsent.push(Sent { sql: sql.into(), params: params.into_iter().map(Value::into_owned).collect() });
        Ok(())
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.round_trip(&mut Last::Script(sql)).map(drop)
    }
}

fn column(row: &tokio_postgres::Row, index: usize) -> Result<Value<'_>> {
    let value = match row.columns().get(index).map(|column| column.type_()) {
        Some(&Type::INT8) => row.try_get::<_, Option<i64>>(index)?.map(Value::Int),
        Some(&Type::INT4) => row.try_get::<_, Option<i32>>(index)?.map(|n| Value::Int(n.into())),
        Some(&Type::BOOL) => row.try_get::<_, Option<bool>>(index)?.map(|b| Value::Int(b.into())),
        Some(&Type::BYTEA) => row.try_get::<_, Option<&[u8]>>(index)?.map(|bytes| Value::Bytes(bytes.into())),
        _ => row.try_get::<_, Option<&str>>(index)?.map(|text| Value::Text(unescape(text))),
    };
    Ok(value.unwrap_or(Value::Null))
}

impl ToSql for Value<'_> {
    fn to_sql(&self, ty: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self {
            Value::Null => Ok(IsNull::Yes),
            Value::Int(number) if *ty == Type::INT4 => i32::try_from(*number)?.to_sql(ty, out),
            Value::Int(number) => number.to_sql_checked(ty, out),
            Value::Text(text) => escape(text).to_sql_checked(ty, out),
            Value::Bytes(bytes) => (&**bytes).to_sql_checked(ty, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// PostgreSQL's text cannot hold NUL, so it is written as a noncharacter and `0`, and that noncharacter with a `1`.
const ESCAPE: char = '\u{ffff}';

fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(['\0', ESCAPE]) {
        return text.into();
    }
    text.replace(ESCAPE, "\u{ffff}1").replace('\0', "\u{ffff}0").into()
}

fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains(ESCAPE) {
        return text.into();
    }
    text.replace("\u{ffff}0", "\0").replace("\u{ffff}1", "\u{ffff}").into()
}

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Self {
        let passing = match error.as_db_error() {
            // Classes 40, 53 and 57: a deadlock, a full disk or the like, and a shutdown.
            Some(refusal) => {
                ["40", "53", "57"].iter().any(|class| refusal.code().code().starts_with(class))
                    || refusal.parsed_severity() == Some(Severity::Fatal)
            }
            None => error.is_closed() || std::error::Error::source(&error).is_some_and(|e| e.is::<std::io::Error>()),
        };
        if passing { unavailable(&error) } else { Error::internal(format!("the database refused: {}", cause(&error))) }
    }
}

pub(super) fn unavailable(error: &postgres::Error) -> Error {
    Error::internal(format!("the database is not available: {}", cause(error)))
        .hint("check that PostgreSQL is running and has room, and that MURRE_DATABASE_URL is right")
        .retry_after(1)
}

/// Without the server's detail line, which quotes the row.
fn cause(error: &postgres::Error) -> String {
    error.as_db_error().map_or_else(|| root_cause(error), |refusal| refusal.message().into())
}
