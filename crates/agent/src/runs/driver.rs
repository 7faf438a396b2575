//! The loop that works through a thread's runs: a transaction, then the calls that it allowed, and again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use murre_base::Result;
use murre_base::jobs::Lease;
use murre_gate::audit::Outcome;
use murre_gate::{Gate, Permit, Unfrozen};
use serde::Deserialize;

use super::advance::{Action, Advance, Called, Current, Happened, What};
use super::journal::Journal;
use super::think::Thought;
use super::watch::{Live, Watch};
use crate::Runtime;
use crate::threads::Viewer;

const RETRY_EVERY: Duration = Duration::from_millis(500);

pub async fn drive(runtime: Runtime, gate: Gate, lease: Lease) -> Result<()> {
    let mut driver = Driver { restarts: lease.restarts, parts: Arc::new((runtime, gate, lease)) };
    let (mut known, mut happened) = (None, None);
    while let Some((current, action, watch)) = driver.advance(known, happened).await? {
        happened = driver.act(&current.journal, action, watch).await.map(Arc::new);
        known = Some(current);
    }
    Ok(())
}

struct Driver {
    parts: Arc<(Runtime, Gate, Lease)>,
    restarts: u32,
}

impl Driver {
    /// While the database is away, what happened is held here, and nothing more is done.
    async fn advance(
        &mut self,
        mut known: Option<Current>,
        happened: Option<Arc<Happened>>,
    ) -> Result<Option<(Current, Action, Watch)>> {
        let (restarts, mut warned) = (std::mem::take(&mut self.restarts), false);
        loop {
            let (parts, known, happened) = (self.parts.clone(), known.take(), happened.clone());
            let step = self.parts.1.db.write(move |tx| {
                let (runtime, gate, lease) = &*parts;
                let next = Advance { runtime, gate, lease, restarts }.run(tx, known, happened.as_deref())?;
                // Watching from inside the transaction, so that no cancellation can fall in between.
                Ok(next.map(|(current, action)| {
                    let viewer = Viewer { account: current.journal.account.clone(), token: None };
                    let watch = runtime.watchers.watch(&gate.db, viewer, &current.journal.run.run);
                    (current, action, watch)
                }))
            });
            match step.await {
                Err(error) if error.retry_after.is_some() => {
                    if !std::mem::replace(&mut warned, true) {
                        tracing::warn!("thread {} is held up: {error}", self.parts.2.job.subject);
                    }
                    tokio::time::sleep(RETRY_EVERY).await;
                }
                step => return step,
            }
        }
    }

    /// A cancellation drops the calls under way, which is what stops them.
    async fn act(&self, journal: &Journal, action: Action, mut watch: Watch) -> Option<Happened> {
        let (runtime, begun) = (&self.parts.0, Instant::now());
        let what = match action {
            Action::Think(request) => {
                let mut thought = Thought::of(&request);
                watch.unless_over(request.think(runtime, journal, &mut thought)).await;
                What::Thought(thought)
            }
            Action::Call(permits) => {
                let calls = permits.into_iter().map(|(call, permit)| self.call(journal, call, permit));
                What::Called(watch.unless_over(join_all(calls)).await?)
            }
            Action::Connect(groups) => {
                watch.unless_over(Unfrozen::freeze_all(&groups)).await;
                return None;
            }
            Action::Wait(mut settled) => {
                // Another node's calls end unheard.
                let _ = watch.unless_over(tokio::time::timeout(Duration::from_secs(1), settled.next())).await;
                return None;
            }
        };
        let (run, agent) = (journal.run.run.clone(), journal.run.agent.clone());
        Some(Happened {
            run,
            agent,
            askers: journal.state.askers().into(),
            seq: journal.state.seq,
            took: begun.elapsed(),
            what,
        })
    }

    async fn call(&self, journal: &Journal, call: usize, permit: Permit) -> Called {
        let ((runtime, gate, _), run) = (&*self.parts, &journal.run.run);
        let tool = permit.tool().clone();
        runtime.watchers.tell(run, || Live::Call { tool: tool.name.clone() });
        let (watchers, watched) = (runtime.watchers.clone(), run.clone());
        let pass_on =
            move |event| Live::deserialize(event).into_iter().for_each(|event| watchers.tell(&watched, || event));
        let returned = gate.perform(permit, format!("{run} {} {call}", journal.state.replies), Box::new(pass_on)).await;
        runtime.watchers.tell(run, || Live::Returned { tool: tool.name.clone(), ok: returned.outcome == Outcome::Ok });
        Called { call, tool, returned }
    }
}
