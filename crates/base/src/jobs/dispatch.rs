//! Starting a worker for each lease, as there is room.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Jobs, Lease, Place};
use crate::Result;
use crate::db::Tx;
use crate::lanes::{Lane, Lanes};

/// Does the jobs of one kind.
pub type Worker = Box<dyn Fn(Lease) -> Pin<Box<dyn Future<Output = Result<()>> + Send>> + Send + Sync>;

/// A worker whose whole job is one transaction, so that it is done once.
pub fn in_one_transaction(work: impl Fn(&mut Tx, &Lease) -> Result<()> + Send + Sync + 'static) -> Worker {
    let work = Arc::new(work);
    Box::new(move |lease| {
        let work = work.clone();
        let db = lease.jobs.0.db.of(&lease.account);
        Box::pin(async move { db.write(move |tx| work(tx, &lease).and_then(|()| lease.finish(tx))).await })
    })
}

pub struct Dispatcher {
    pub(super) jobs: Jobs,
    pub(super) leases: mpsc::UnboundedReceiver<(Lease, Option<Place>)>,
}

impl Dispatcher {
    /// Starts workers as tasks of `tasks`, until `stop`.
    /// A lease that is not begun by then waits until the node is gone.
    pub async fn run(self, workers: HashMap<&'static str, Worker>, tasks: TaskTracker, stop: CancellationToken) {
        let Self { jobs, mut leases } = self;
        let node = &jobs.0;
        let mut waiting = Lanes::default();
        let start = |lease: Lease, place: Place| {
            let job = lease.job.clone();
            let watched = lease.is_taken_over.then(|| (jobs.clone(), lease.restarts));
            let Some(work) = workers.get(job.kind.as_str()).map(|worker| worker(lease)) else { return };
            tasks.spawn(async move {
                let ended = match watched {
                    Some((jobs, restarts)) => Box::pin(jobs.watch(&job, restarts, work)).await,
                    None => work.await,
                };
                if let Err(error) = ended {
                    tracing::warn!(job = job.kind, subject = job.subject, "a job stopped: {error}");
                }
                drop(place);
            });
        };
        let starting = async {
            loop {
                tokio::select! {
                    Some((lease, place)) = leases.recv() => match place {
                        Some(place) => start(lease, place),
                        None => {
                            node.capacity.lock().fences.insert(lease.fence);
                            node.queued.inc();
                            waiting.push(Some(lease.account.clone()), lease);
                        }
                    },
                    () = node.freed.notified(), if !waiting.is_empty() => {}
                }
                let limit = jobs.limit();
                let may = |lane: &Lane| lane.iter().all(|account| node.capacity.lock().has_place_for(account, limit));
                while let Some((_, lease)) = waiting.pop(may) {
                    node.queued.dec();
                    let place = jobs.occupy(&lease.account, Some(lease.fence));
                    start(lease, place);
                }
            }
        };
        tokio::select! { biased; () = stop.cancelled() => {}, () = starting => {}, () = jobs.keep_sweeping() => {} }
    }
}
