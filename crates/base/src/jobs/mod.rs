//! Leased jobs: work that is queued in a transaction, and goes on after a crash.
//!
//! A job is leased to the node that queues it, in that same transaction, so starting it costs no second commit.
//! A lease lasts while its node is alive. Whoever takes a job over changes its fence, and from then on the old
//! holder's transactions fail.

mod dispatch;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc;

pub use dispatch::{Dispatcher, Worker};

use crate::db::{Db, Tx};
use crate::{AccountId, Error, Result, Time};

/// Between a lease's commit and its worker's start, nobody is at work on a job. A sweep waits this long.
const HANDOVER: Duration = Duration::from_secs(2);

/// Which job: at most one of a kind exists for each subject.
#[derive(Clone, Debug)]
pub struct Job {
    pub kind: String,
    pub subject: String,
}

#[derive(Clone)]
pub struct Jobs(Arc<Node>);

struct Node {
    db: Db,
    name: String,
    started: Time,
    leased: mpsc::UnboundedSender<Lease>,
    /// The fences of the jobs that have a worker here.
    working: Mutex<HashSet<i64>>,
}

impl Jobs {
    /// `node` names this process. A process that starts under a dead one's name takes its jobs over at once.
    pub fn new(db: Db, node: String) -> (Self, Dispatcher) {
        let (leased, leases) = mpsc::unbounded_channel();
        let jobs = Self(Arc::new(Node { started: db.now(), db, name: node, leased, working: Mutex::default() }));
        (jobs.clone(), Dispatcher::new(jobs, leases))
    }

    /// Makes sure that the job runs after `tx` commits. If it is running now, it runs once more afterwards.
    pub fn queue(&self, tx: &mut Tx, account: &AccountId, job: Job) -> Result<()> {
        let (node, restarts): (Option<String>, u32) = tx.one(
            "INSERT INTO jobs (kind, subject, account, fence) VALUES ($1, $2, $3, 0)
             ON CONFLICT (kind, subject) DO UPDATE SET again = 1 RETURNING node, restarts",
            &[&job.kind, &job.subject, account],
        )?;
        if node.is_none() { self.lease(tx, job, restarts) } else { Ok(()) }
    }

    /// Starts the account's held jobs.
    pub fn release(&self, tx: &mut Tx, account: &AccountId) -> Result<()> {
        let held =
            tx.all("SELECT kind, subject FROM jobs WHERE account = $1 AND node IS NULL FOR UPDATE", &[account])?;
        held.into_iter().try_for_each(|(kind, subject)| self.lease(tx, Job { kind, subject }, 0))
    }

    /// Drops every job of the account. Their workers find out at their next transaction.
    pub fn forget(&self, tx: &mut Tx, account: &AccountId) -> Result<()> {
        tx.execute("DELETE FROM jobs WHERE account = $1", &[account]).map(drop)
    }

    pub fn node(&self) -> &str {
        &self.0.name
    }

    /// How many jobs this node is at work on.
    pub fn working(&self) -> usize {
        self.0.working.lock().len()
    }

    fn lease(&self, tx: &mut Tx, job: Job, restarts: u32) -> Result<()> {
        let lease = Lease { jobs: self.clone(), job, fence: rand::random(), restarts };
        tx.execute(
            "UPDATE jobs SET node = $3, fence = $4, check_at = $5, again = 0, restarts = $6
             WHERE kind = $1 AND subject = $2",
            &[&lease.job.kind, &lease.job.subject, &self.0.name, &lease.fence, &(tx.now() + HANDOVER), &restarts],
        )?;
        let leased = self.0.leased.clone();
        tx.after_commit(move || drop(leased.send(lease)));
        Ok(())
    }
}

/// The right to work on a job. Its holder ends it with [`finish`](Self::finish) or [`hold`](Self::hold);
/// a worker that returns without either is started again.
#[derive(Clone)]
pub struct Lease {
    jobs: Jobs,
    pub job: Job,
    fence: i64,
    /// How often in a row the job was started again without making progress.
    pub restarts: u32,
}

impl Lease {
    /// Fails unless the lease still stands, and keeps it standing until `tx` ends.
    pub fn check(&self, tx: &mut Tx) -> Result<()> {
        self.lock(tx).map(drop)
    }

    /// Notes that the job got further, so that its restarts count from zero.
    pub fn progress(&self, tx: &mut Tx) -> Result<()> {
        if self.restarts > 0 { self.change(tx, "UPDATE jobs SET restarts = 0") } else { Ok(()) }
    }

    /// The job is done, unless it was queued again meanwhile.
    pub fn finish(&self, tx: &mut Tx) -> Result<()> {
        self.end(tx, "DELETE FROM jobs")
    }

    /// Sets the job aside until it is queued again, or its account's jobs are [released](Jobs::release).
    pub fn hold(&self, tx: &mut Tx) -> Result<()> {
        self.end(tx, "UPDATE jobs SET node = NULL, fence = 0, check_at = NULL")
    }

    fn end(&self, tx: &mut Tx, statement: &str) -> Result<()> {
        let again = self.lock(tx)?;
        if again { self.jobs.lease(tx, self.job.clone(), 0) } else { self.change(tx, statement) }
    }

    fn lock(&self, tx: &mut Tx) -> Result<bool> {
        let sql = "SELECT again FROM jobs WHERE kind = $1 AND subject = $2 AND fence = $3 FOR UPDATE";
        tx.get(sql, &[&self.job.kind, &self.job.subject, &self.fence])?
            .ok_or_else(|| Error::conflict("the job's lease was lost"))
    }

    fn change(&self, tx: &mut Tx, statement: &str) -> Result<()> {
        let sql = format!("{statement} WHERE kind = $1 AND subject = $2 AND fence = $3");
        tx.execute(&sql, &[&self.job.kind, &self.job.subject, &self.fence]).map(drop)
    }
}
