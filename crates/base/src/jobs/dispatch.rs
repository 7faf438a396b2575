//! Starting a worker for each lease, and taking over the jobs that nobody is at work on.

use std::collections::HashMap;
use std::pin::Pin;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Job, Jobs, Lease};
use crate::db::Dialect;
use crate::{Result, Time};

const SWEEP_EVERY: Duration = Duration::from_secs(1);
/// How long a node may be silent before others take its jobs over.
const NODE_LEASE: Duration = Duration::from_secs(15);

/// Does the jobs of one kind.
pub type Worker = Box<dyn Fn(Lease) -> Pin<Box<dyn Future<Output = Result<()>> + Send>> + Send + Sync>;

pub struct Dispatcher {
    jobs: Jobs,
    leases: mpsc::UnboundedReceiver<Lease>,
}

impl Dispatcher {
    pub(super) fn new(jobs: Jobs, leases: mpsc::UnboundedReceiver<Lease>) -> Self {
        Self { jobs, leases }
    }

    /// Starts workers as tasks of `tasks`, until `stop`. A lease that comes later waits for the next start.
    pub async fn run(mut self, workers: HashMap<&'static str, Worker>, tasks: TaskTracker, stop: CancellationToken) {
        let jobs = self.jobs.clone();
        let sweeping = async {
            let mut first = true;
            loop {
                match jobs.sweep(first).await {
                    Ok(()) => first = false,
                    Err(error) => tracing::warn!("jobs could not be swept: {error}"),
                }
                tokio::time::sleep(SWEEP_EVERY).await;
            }
        };
        let starting = async {
            while let Some(lease) = self.leases.recv().await {
                let Some(worker) = workers.get(lease.job.kind.as_str()) else { continue };
                let (working, job) = (Working::begin(&lease), lease.job.clone());
                let work = worker(lease);
                tasks.spawn(async move {
                    if let Err(error) = work.await {
                        tracing::warn!("the {} job for {} stopped: {error}", job.kind, job.subject);
                    }
                    drop(working);
                });
            }
        };
        tokio::select! { biased; () = stop.cancelled() => {}, () = starting => {}, () = sweeping => {} }
    }
}

/// Counts a job as worked on until its task ends, also by a panic.
struct Working(Jobs, i64);

impl Working {
    fn begin(lease: &Lease) -> Self {
        lease.jobs.0.working.lock().insert(lease.fence);
        Self(lease.jobs.clone(), lease.fence)
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        self.0.0.working.lock().remove(&self.1);
    }
}

impl Jobs {
    /// Takes over the jobs of dead nodes, and this node's own that have no worker: their worker failed, or the
    /// process did. The `first` sweep takes all that were leased before this process started, without waiting for their handover.
    pub async fn sweep(&self, first: bool) -> Result<()> {
        let (db, name) = (&self.0.db, self.0.name.clone());
        if db.dialect() == Dialect::Postgres {
            let sql = "INSERT INTO nodes VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET alive_until = $2";
            let name = name.clone();
            db.write(move |tx| tx.execute(sql, &[&name, &(tx.now() + NODE_LEASE)])).await?;
        }
        let due: Time = if first { self.0.started + super::HANDOVER } else { db.now() };
        let sql = "SELECT kind, subject, fence FROM jobs WHERE check_at < $1
                   AND (node = $2 OR NOT EXISTS (SELECT 1 FROM nodes WHERE name = node AND alive_until > $3))";
        let mut idle: Vec<(String, String, i64)> =
            db.read(move |conn| conn.all(sql, &[&due, &name, &conn.now()])).await?;
        idle.retain(|(_, _, fence)| !self.0.working.lock().contains(fence));
        if idle.is_empty() {
            return Ok(());
        }
        let jobs = self.clone();
        db.write(move |tx| {
            idle.sort();
            for (kind, subject, fence) in idle {
                let sql = "SELECT restarts FROM jobs WHERE kind = $1 AND subject = $2 AND fence = $3 FOR UPDATE";
                if let Some(restarts) = tx.get::<u32>(sql, &[&kind, &subject, &fence])? {
                    jobs.lease(tx, Job { kind, subject }, restarts + 1)?;
                }
            }
            Ok(())
        })
        .await
    }
}
