//! A closure's way to a database thread, and its result's way back.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::oneshot;

use super::workers::Workers;
use super::{Driver, Shared, Tx};
use crate::blame::Blame;
use crate::lanes::Lane;
use crate::{Error, Result};

/// Limit: The wait for a PostgreSQL that answers on no connection.
const SILENCE: Duration = Duration::from_secs(10);
/// Silence is counted in so many looks, so that a node that was itself frozen does not blame the database.
const LOOKS: u32 = 10;

#[derive(Default)]
pub struct Queue {
    pub workers: Workers<Box<dyn Work>>,
    /// Of a database in another process.
    pub liveness: OnceLock<Arc<Liveness>>,
}

/// Tells a database that is frozen from one that is at a long statement, by whether it answers anything at all.
#[derive(Default)]
pub struct Liveness {
    answers: AtomicU64,
    is_lost: AtomicBool,
}

impl Liveness {
    pub fn record_answer(&self) {
        self.answers.fetch_add(1, Ordering::Relaxed);
        self.is_lost.store(false, Ordering::Relaxed);
    }

    async fn until_lost(&self) {
        let mut silent_looks = 0;
        while silent_looks < LOOKS {
            let before = self.answers.load(Ordering::Relaxed);
            tokio::time::sleep(SILENCE / LOOKS).await;
            silent_looks = if self.answers.load(Ordering::Relaxed) == before { silent_looks + 1 } else { 0 };
        }
        self.is_lost.store(true, Ordering::Relaxed);
    }
}

impl Queue {
    pub async fn submit<T, F>(&self, lane: Lane, body: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let liveness = self.liveness.get();
        if liveness.is_some_and(|liveness| liveness.is_lost.load(Ordering::Relaxed)) {
            return Err(silent());
        }
        let is_given_up = liveness.map(|_| Arc::new(AtomicBool::new(false)));
        self.workers.push(
            lane,
            Box::new(Task {
                body: Some(body),
                result: None,
                after_commit: Vec::new(),
                reply,
                blame: Blame::current(),
                is_given_up: is_given_up.clone(),
            }),
        );
        let Some((liveness, is_given_up)) = liveness.zip(is_given_up) else {
            return answer.await.map_err(|_| stopped())?;
        };
        tokio::select! {
            biased;
            answer = answer => answer.map_err(|_| stopped())?,
            () = Box::pin(liveness.until_lost()) => {
                is_given_up.store(true, Ordering::Relaxed);
                Err(silent())
            }
        }
    }
}

pub trait Work: Send {
    /// Runs it, and says whether to keep what it changed.
    fn run(&mut self, driver: &mut dyn Driver, shared: &Shared) -> bool;
    /// Answers the caller, given how the commit went.
    fn finish(self: Box<Self>, committed: Result<()>);
}

struct Task<F, T> {
    body: Option<F>,
    result: Option<Result<T>>,
    after_commit: Vec<Box<dyn FnOnce() + Send>>,
    reply: oneshot::Sender<Result<T>>,
    blame: Blame,
    /// Its caller was told that it failed, so it must not be committed when the database wakes.
    is_given_up: Option<Arc<AtomicBool>>,
}

impl<T: Send, F: FnOnce(&mut Tx) -> Result<T> + Send> Work for Task<F, T> {
    fn run(&mut self, driver: &mut dyn Driver, shared: &Shared) -> bool {
        let Some(body) = self.body.take() else { return false };
        shared.transactions.inc();
        let mut tx = Tx::new(driver, shared);
        let whole = || body(&mut tx).and_then(|done| tx.send_appended().map(|()| done));
        let result = catch_unwind(AssertUnwindSafe(|| self.blame.run(whole)));
        if self.is_given_up.as_ref().is_some_and(|is_given_up| is_given_up.load(Ordering::Relaxed)) {
            return false;
        }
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

fn stopped() -> Error {
    Error::internal("the database's thread has stopped")
}

fn silent() -> Error {
    Error::internal(format!("the database is not available: it has not answered for {} seconds", SILENCE.as_secs()))
        .hint("check that PostgreSQL is running, and that this node can reach it")
        .retry_after(1)
}
