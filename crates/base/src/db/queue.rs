//! A closure's way to a database thread, and its result's way back.

use std::panic::{AssertUnwindSafe, catch_unwind};

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::{Conn, Driver, Shared, Tx};
use crate::lanes::{Lane, Lanes};
use crate::{Error, Result};

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Lanes<Box<dyn Work>>,
    is_closed: bool,
}

impl Queue {
    pub async fn submit<T, F>(&self, lane: Lane, body: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        self.push(lane, Box::new(Task { body: Some(body), result: None, after_commit: Vec::new(), reply }));
        answer.await.map_err(|_| stopped())?
    }

    fn push(&self, lane: Lane, work: Box<dyn Work>) {
        self.state.lock().waiting.push(lane, work);
        self.changed.notify_one();
    }

    /// Waits for work. None once the queue is closed and empty.
    pub fn next(&self) -> Option<Box<dyn Work>> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.waiting.is_empty() && !state.is_closed);
        state.waiting.pop(|_| true)
    }

    pub fn ready(&self) -> Option<Box<dyn Work>> {
        self.state.lock().waiting.pop(|_| true)
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_all();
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
}

impl<T: Send, F: FnOnce(&mut Tx) -> Result<T> + Send> Work for Task<F, T> {
    fn run(&mut self, driver: &mut dyn Driver, shared: &Shared) -> bool {
        let Some(body) = self.body.take() else { return false };
        shared.transactions.inc();
        let mut tx = Tx { conn: Conn { driver, shared, now: shared.clock.now() }, after_commit: Vec::new() };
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

fn stopped() -> Error {
    Error::internal("the database's thread has stopped")
}
