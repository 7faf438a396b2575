//! The transaction around a step: the one that accepts a message, or one that is tried until the database takes it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use murre_base::Result;
use murre_base::db::{Db, Tx};
use murre_gate::Gate;
use murre_gate::accounts::Standing;

use super::action::{Action, Current, Driver, Performed};
use super::locks::Locked;
use super::step;
use crate::Runtime;
use crate::runs::accept::Stored;
use crate::runs::{self, First, Watch};
use crate::threads::Viewer;

pub(super) const RETRY_EVERY: Duration = Duration::from_millis(500);
/// A node that was frozen for this long while it admitted a call asks whether the run is still its own.
const STALE: Duration = Duration::from_secs(2);

/// What a step has decided to do.
type Decided = (Current, Action, Watch);

/// Queues the job of a thread that has just been given a message. If it can start at once, this is its first step.
pub fn begin(runtime: Runtime, gate: Gate, tx: &mut Tx, standing: Standing, stored: Stored) -> Result<()> {
    let Stored { journal, new_thread } = stored;
    let account = journal.account.clone();
    let job = (runs::job_of(&journal.run.thread), new_thread.is_some());
    gate.jobs.clone().begin(tx, &account, job, |tx, lease| {
        let id = journal.run.run.clone();
        let first = new_thread.is_some().then_some(First { id, seq: journal.row_seq, may_ask: true, is_alone: true });
        let thread = new_thread.map_or_else(|| Viewer::whole(&account).get(tx, &journal.run.thread), Ok)?;
        let current = Current { may_have_reserved: false, ..journal.into() };
        let driver = Driver { runtime, gate, lease: lease.clone() };
        let next = step(&driver, tx, Locked { standing, thread, first }, Some(current), None, 0)?;
        Ok(next.map(|next| driver.watch(next)))
    })
}

impl Driver {
    /// While the database is away, what was performed is held here, and nothing more is done.
    pub(super) async fn transact(
        self: &Arc<Self>,
        db: &Db,
        mut cached_run: Option<Current>,
        performed: Option<Arc<Performed>>,
        restarts: u32,
    ) -> Result<Option<Decided>> {
        let mut has_warned = false;
        loop {
            let driver = self.clone();
            let cached_run = cached_run.take();
            let performed = performed.clone();
            let stepping = db.write(move |tx| {
                let begun = Instant::now();
                let performed = performed.as_deref();
                let next = match driver.lock(tx, cached_run.as_ref(), performed)? {
                    Some(locked) => step(&driver, tx, locked, cached_run, performed, restarts)?,
                    None => driver.lease.finish(tx).map(|()| None)?,
                };
                Ok((next.map(|next| driver.watch(next)), begun))
            });
            match stepping.await {
                Err(error) if error.retry_after.is_some() => {
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!(thread = self.lease.job.subject, "a thread is held up: {error}");
                    }
                    tokio::time::sleep(RETRY_EVERY).await;
                }
                Ok((next @ Some((_, Action::Call(_), _)), begun)) if begun.elapsed() > STALE => {
                    let driver = self.clone();
                    return db.write(move |tx| driver.lease.check(tx)).await.map(|()| next);
                }
                stepped => return stepped.map(|(next, _)| next),
            }
        }
    }

    /// Call it inside the transaction, so that no cancellation can fall in between.
    fn watch(&self, (current, action): (Current, Action)) -> Decided {
        let watch = self.runtime.watchers.watch(Viewer::whole(&self.lease.account), &current.journal.run.run);
        (current, action, watch)
    }
}
