//! One connection to PostgreSQL, on which several statements make one round trip.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_util::{FutureExt, TryStreamExt};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{Client, Config, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Value;
use super::postgres::unavailable;
use super::queue::Liveness;
use crate::blame::except_waits;
use crate::{Error, Result};

type Answer<T> = Result<T, tokio_postgres::Error>;

/// A statement whose result is not needed.
pub(super) struct Sent {
    pub sql: String,
    pub params: Vec<Value<'static>>,
}

/// The statement that a round trip is made for.
pub(super) enum Last<'a> {
    Query { sql: &'a str, params: &'a [Value<'a>], take: &'a mut dyn FnMut(&Row) },
    Script(&'a str),
}

pub(super) struct Pipeline {
    client: Client,
    statements: HashMap<String, Statement>,
    socket: Socket,
    liveness: Arc<Liveness>,
    has_answered: bool,
}

struct Socket {
    /// None once it has ended, which fails whatever waits for it.
    connection: Option<Pin<Box<dyn Future<Output = Answer<()>>>>>,
    runtime: Runtime,
}

impl Socket {
    /// `work` can go on only when the connection has, so it needs no waker of its own.
    fn block_on<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        let mut poll_work = || work.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let mut first = true;
        self.runtime.block_on(except_waits(poll_fn(|cx| {
            if std::mem::take(&mut first)
                && let Poll::Ready(done) = poll_work()
            {
                return Poll::Ready(done);
            }
            self.connection.take_if(|connection| connection.as_mut().poll(cx).is_ready());
            poll_work()
        })))
    }
}

impl Pipeline {
    pub fn connect(config: &Config, tls: MakeRustlsConnect, liveness: Arc<Liveness>) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::internal(format!("no connection to the database: {error}")))?;
        let (client, connection) =
            runtime.block_on(except_waits(config.connect(tls))).map_err(|error| unavailable(&error))?;
        let socket = Socket { connection: Some(Box::pin(connection)), runtime };
        Ok(Self { client, statements: HashMap::new(), socket, liveness, has_answered: false })
    }

    /// Whether one of the statements that were `sent` in the latest exchange was carried out.
    pub fn has_answered(&self) -> bool {
        self.has_answered
    }

    /// Returns how many rows the last one changed.
    pub fn exchange(&mut self, sent: &[Sent], last: &mut Last) -> Result<u64> {
        self.has_answered = false;
        for Sent { sql, .. } in sent {
            self.prepare(sql)?;
        }
        if let Last::Query { sql, .. } = last {
            self.prepare(sql)?;
        }
        let Self { client, statements, socket, liveness, has_answered } = self;
        let changed = socket.block_on(async {
            // A first poll queues a request, or finds that its parameters do not fit. No commit may follow that.
            let mut answers = Vec::with_capacity(sent.len());
            for Sent { sql, params } in sent {
                let mut answer = Box::pin(client.execute_raw(&statements[sql], params));
                match (&mut answer).now_or_never() {
                    Some(early) => drop(early?),
                    None => answers.push(answer),
                }
            }
            let mut last = pin!(last.run(client, statements));
            let early = (&mut last).now_or_never();
            for answer in answers {
                answer.await?;
                *has_answered = true;
            }
            match early {
                Some(early) => early,
                None => last.await,
            }
        })?;
        liveness.record_answer();
        Ok(changed)
    }

    fn prepare(&mut self, sql: &str) -> Result<()> {
        if !self.statements.contains_key(sql) {
            let statement = self.socket.block_on(self.client.prepare(sql))?;
            self.statements.insert(sql.into(), statement);
        }
        Ok(())
    }
}

impl Last<'_> {
    async fn run(&mut self, client: &Client, statements: &HashMap<String, Statement>) -> Answer<u64> {
        match self {
            Last::Script(sql) => client.batch_execute(sql).await.map(|()| 0),
            Last::Query { sql, params, take } => {
                let mut rows = pin!(client.query_raw(&statements[*sql], *params).await?);
                while let Some(row) = rows.try_next().await? {
                    take(&row);
                }
                Ok(rows.rows_affected().unwrap_or(0))
            }
        }
    }
}
