//! Leased jobs: work that is queued in a transaction, and goes on after a crash.
//!
//! A job is leased to the node that queues it, in that same transaction, so starting it costs no second commit.
//! A lease lasts while its node is alive. Whoever takes a job over changes its fence, and from then on the old
//! holder's transactions fail.

mod alarms;
mod capacity;
mod dispatch;
mod nodes;
mod restarts;

use std::any::Any;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

pub use alarms::take_due;
pub use capacity::{Place, QUEUE_LIMIT};
pub use dispatch::{Dispatcher, Worker, in_one_transaction};
pub use nodes::{LEASE, alive};

use crate::blame::Slots;
use crate::db::{Db, Param, Tx};
use crate::metrics::{Counter, Gauge, Metrics};
use crate::secrets::random_hex;
use crate::settings::Settings;
use crate::{AccountId, Error, Result, Time};

/// Between a lease's commit and its worker's start, nobody is at work on a job. A sweep waits this long.
const HANDOVER: Duration = Duration::from_secs(2);

const INSERT: &str = "INSERT INTO jobs (kind, subject, account, node, fence, check_at) VALUES ($1, $2, $3, $4, $5, $6)";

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
    settings: Settings,
    /// Of this process.
    id: String,
    name: String,
    heard: Mutex<Option<nodes::Heartbeat>>,
    /// Held while the node's row is written, so that a last heartbeat cannot put it back.
    has_left: Mutex<bool>,
    /// When the latest probe of the database began, and how it went.
    probed: tokio::sync::Mutex<Option<(Instant, Result<()>)>>,
    slots: OnceLock<Arc<Slots>>,
    leased: mpsc::UnboundedSender<(Lease, Option<Place>)>,
    capacity: Mutex<capacity::Capacity>,
    freed: Notify,
    at_work: Gauge,
    queued: Gauge,
    refused: Counter,
    taken_over: Counter,
}

impl Jobs {
    /// A process that starts under a dead one's `name` takes its jobs over at once.
    pub async fn start(db: Db, name: String, settings: Settings, metrics: &Metrics) -> Result<(Self, Dispatcher)> {
        let (leased, leases) = mpsc::unbounded_channel();
        let jobs = Self(Arc::new(Node {
            db,
            settings,
            id: random_hex()[..16].into(),
            name,
            heard: Mutex::default(),
            has_left: Mutex::default(),
            probed: Default::default(),
            slots: OnceLock::new(),
            leased,
            capacity: Mutex::default(),
            freed: Notify::new(),
            at_work: metrics.gauge("at_work", "Jobs and direct tool calls that are under way"),
            queued: metrics.gauge("jobs_queued", "Jobs that wait for room"),
            refused: metrics.counter("queue_refusals", "Requests that were refused for lack of room"),
            taken_over: metrics.counter("jobs_taken_over", "Jobs that were taken over from a process that is gone"),
        }));
        jobs.join().await?;
        Ok((jobs.clone(), Dispatcher { jobs, leases }))
    }

    /// Makes sure that the job runs after `tx` commits. If it is running now, it runs once more afterwards.
    pub fn queue(&self, tx: &mut Tx, account: &AccountId, job: Job) -> Result<()> {
        self.add(tx, account, job).map(|lease| lease.into_iter().for_each(|lease| lease.hand_out(tx, None)))
    }

    /// As [`queue`](Self::queue), but a job that can start at once takes its first step inside `tx`, and its worker
    /// [is given](Lease::take_head_start) what that returns. The step returns None if it has ended the lease.
    pub fn begin<T: Any + Send>(
        &self,
        tx: &mut Tx,
        account: &AccountId,
        (job, is_new_subject): (Job, bool),
        first_step: impl FnOnce(&mut Tx, &Lease) -> Result<Option<T>>,
    ) -> Result<()> {
        let lease = if is_new_subject {
            let lease = self.draw(account, job, 0);
            tx.send(INSERT, &lease.row(&(tx.now() + HANDOVER)))?;
            lease
        } else {
            let Some(lease) = self.add(tx, account, job)? else { return Ok(()) };
            lease
        };
        // What a step has decided must not wait for room.
        let Some(place) = self.occupy_if_free(account, lease.fence) else {
            lease.hand_out(tx, None);
            return Ok(());
        };
        if let Some(head_start) = first_step(tx, &lease)? {
            let head_start = Some(Arc::new(Mutex::new(Some(Box::new(head_start) as _))));
            Lease { head_start, ..lease }.hand_out(tx, Some(place));
        }
        Ok(())
    }

    /// Returns the lease of a job that was not there before, which is still to be handed out.
    fn add(&self, tx: &mut Tx, account: &AccountId, job: Job) -> Result<Option<Lease>> {
        let lease = self.draw(account, job, 0);
        if tx.execute(&format!("{INSERT} ON CONFLICT DO NOTHING"), &lease.row(&(tx.now() + HANDOVER)))? > 0 {
            return Ok(Some(lease));
        }
        // On PostgreSQL, the job that was in the way may be gone by now.
        let (node, restarts): (Option<String>, u32) = tx.one(
            "INSERT INTO jobs (kind, subject, account, fence) VALUES ($1, $2, $3, 0)
             ON CONFLICT (kind, subject) DO UPDATE SET again = 1 RETURNING node, restarts",
            &[&lease.job.kind, &lease.job.subject, account],
        )?;
        if node.is_none() {
            self.lease(tx, account, lease.job, restarts)?;
        }
        Ok(None)
    }

    /// Starts the account's held jobs.
    pub fn release(&self, tx: &mut Tx, account: &AccountId) -> Result<()> {
        let held =
            tx.all("SELECT kind, subject FROM jobs WHERE account = $1 AND node IS NULL FOR UPDATE", &[account])?;
        held.into_iter().try_for_each(|(kind, subject)| self.lease(tx, account, Job { kind, subject }, 0))
    }

    /// Drops every job of the account. Their workers find out at their next transaction.
    pub fn forget(&self, tx: &mut Tx, account: &AccountId) -> Result<()> {
        tx.execute("DELETE FROM alarms WHERE account = $1", &[account])?;
        tx.execute("DELETE FROM jobs WHERE account = $1", &[account]).map(drop)
    }

    /// The name, which lasts across restarts.
    pub fn node(&self) -> &str {
        &self.0.name
    }

    /// How many jobs and direct calls this node is at work on.
    pub fn working(&self) -> u32 {
        self.0.capacity.lock().in_all
    }

    fn draw(&self, account: &AccountId, job: Job, restarts: u32) -> Lease {
        Lease {
            jobs: self.clone(),
            account: account.clone(),
            job,
            fence: rand::random(),
            restarts,
            is_taken_over: false,
            head_start: None,
        }
    }

    fn lease(&self, tx: &mut Tx, account: &AccountId, job: Job, restarts: u32) -> Result<()> {
        self.grant(tx, self.draw(account, job, restarts))
    }

    fn grant(&self, tx: &mut Tx, lease: Lease) -> Result<()> {
        tx.send(
            "UPDATE jobs SET node = $3, fence = $4, check_at = $5, again = 0, restarts = $6
             WHERE kind = $1 AND subject = $2",
            &[&lease.job.kind, &lease.job.subject, &self.0.id, &lease.fence, &(tx.now() + HANDOVER), &lease.restarts],
        )?;
        lease.hand_out(tx, None);
        Ok(())
    }
}

/// The right to work on a job. Its holder ends it with [`finish`](Self::finish), [`hold`](Self::hold) or
/// [`pass_on`](Self::pass_on); a worker that returns without one of them is started again.
#[derive(Clone)]
pub struct Lease {
    jobs: Jobs,
    pub account: AccountId,
    pub job: Job,
    fence: i64,
    /// How often in a row, with no progress, its worker failed or the process died while its code was running.
    pub restarts: u32,
    is_taken_over: bool,
    head_start: Option<Arc<HeadStart>>,
}

type HeadStart = Mutex<Option<Box<dyn Any + Send>>>;

impl Lease {
    /// The condition that a lease stands, with its [`params`](Self::params) as the first three. It locks nothing.
    pub const STANDS: &str = "EXISTS (SELECT 1 FROM jobs WHERE kind = $1 AND subject = $2 AND fence = $3)";

    /// The job's kind, its subject and the fence.
    pub fn params(&self) -> [&dyn Param; 3] {
        [&self.job.kind, &self.job.subject, &self.fence]
    }

    /// What the step returned that the job was [begun](Jobs::begin) with.
    pub fn take_head_start<T: Any>(&mut self) -> Option<Box<T>> {
        self.head_start.take()?.lock().take()?.downcast().ok()
    }

    /// Fails unless the lease still stands, and keeps it standing until `tx` ends.
    pub fn check(&self, tx: &mut Tx) -> Result<()> {
        let sql = "SELECT fence FROM jobs WHERE kind = $1 AND subject = $2 AND fence = $3 FOR UPDATE";
        let found = tx.get::<i64>(sql, &self.params())?;
        found.map(drop).ok_or_else(|| Error::conflict("the job's lease was lost"))
    }

    /// Notes that the job got further, so that its restarts count from zero.
    pub fn progress(&self, tx: &mut Tx) -> Result<()> {
        if self.restarts > 0 { self.change(tx, "UPDATE jobs SET restarts = 0", "").map(drop) } else { Ok(()) }
    }

    /// For a holder that waits: whether the job was queued again or taken away. A yes is given once.
    pub async fn is_wanted(&self) -> bool {
        let db = self.jobs.0.db.of(&self.account);
        let lease = self.clone();
        let sql = "SELECT again FROM jobs WHERE kind = $1 AND subject = $2 AND fence = $3";
        let again = db.read(move |conn| conn.get(sql, &lease.params())).await;
        let lease = self.clone();
        again.is_ok_and(|again| again != Some(false))
            && db.write(move |tx| lease.change(tx, "UPDATE jobs SET again = 0", "")).await.is_ok()
    }

    /// The job is done, unless it was queued again meanwhile.
    pub fn finish(&self, tx: &mut Tx) -> Result<()> {
        self.end(tx, "DELETE FROM jobs")
    }

    /// Sets the job aside until it is queued again, or its account's jobs are [released](Jobs::release).
    pub fn hold(&self, tx: &mut Tx) -> Result<()> {
        self.end(tx, "UPDATE jobs SET node = NULL, fence = 0, check_at = NULL")
    }

    /// Leaves the job to another node, or to the next start.
    pub fn pass_on(&self, tx: &mut Tx) -> Result<()> {
        self.check(tx)?;
        tx.announce(nodes::FREE);
        self.change(tx, "UPDATE jobs SET node = '', fence = 0", "").map(drop)
    }

    fn end(&self, tx: &mut Tx, statement: &str) -> Result<()> {
        if self.change(tx, statement, "AND again = 0")? {
            return Ok(());
        }
        self.check(tx)?;
        self.jobs.lease(tx, &self.account, self.job.clone(), 0)
    }

    fn change(&self, tx: &mut Tx, statement: &str, more: &str) -> Result<bool> {
        let sql = format!("{statement} WHERE kind = $1 AND subject = $2 AND fence = $3 {more}");
        Ok(tx.execute(&sql, &self.params())? > 0)
    }

    /// For [`INSERT`].
    fn row<'a>(&'a self, check_at: &'a Time) -> [&'a dyn Param; 6] {
        [&self.job.kind, &self.job.subject, &self.account, &self.jobs.0.id, &self.fence, check_at]
    }

    /// With a `place`, its worker starts without waiting for room.
    fn hand_out(self, tx: &mut Tx, place: Option<Place>) {
        let leased = self.jobs.0.leased.clone();
        tx.after_commit(move || drop(leased.send((self, place))));
    }
}
