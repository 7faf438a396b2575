//! The loop. It works through one thread's runs: a transaction, then the calls that it allowed, and again.
//!
//! Each transaction writes down what was just done and decides what is done next. So the journal, the audit record,
//! approvals and budgets cannot disagree, and going on after a crash is a step like any other.

mod action;
mod answer;
mod calls;
mod engine;
mod locks;
mod perform;
mod prepare;
mod record;
mod repair;
#[cfg(test)]
mod tests;
mod think;
mod thread;
mod transaction;
mod transcribe;

use std::sync::Arc;

use murre_base::db::Tx;
use murre_base::jobs::Lease;
use murre_base::{Error, Result};
use murre_gate::{ActingRun, RootGate};

use crate::Runtime;
use crate::agents::Agent;
use crate::fold::{Ending, Next};
use crate::runs::{Status, delegation};
use action::{Action, Current, Driver, Performed, Stop};
use answer::Verdict;
use locks::Locked;
pub(crate) use think::{ModelCall, ModelRequest};
pub(crate) use transaction::begin;

/// Limit: Crashes in a row in a run's own work, before it fails.
const RESTARTS: u32 = 5;

pub async fn drive(runtime: Runtime, root: RootGate, mut lease: Lease) -> Result<()> {
    let db = root.db.of(&lease.account);
    let mut restarts = lease.restarts;
    let mut outages = 0;
    let head_start = lease.take_head_start();
    let driver = Arc::new(Driver { runtime, gate: (*root).clone(), lease });
    let mut next = match head_start {
        Some(decided) => Some(*decided),
        None => driver.transact(&db, None, None, restarts).await?,
    };
    while let Some((mut current, action, watch)) = next {
        let performed = driver.perform(&db, &mut current, action, watch, &mut outages).await.map(Arc::new);
        // The first step has compared the count with the limit. After a check or a wait it stays above 0, so that the
        // next step does not take that for progress.
        restarts = if performed.is_some() { 0 } else { restarts.min(1) };
        next = driver.transact(&db, Some(current), performed, restarts).await?;
    }
    Ok(())
}

/// One transaction. It returns what to do next, or None if the thread has nothing to do for now.
fn step(
    driver: &Driver,
    tx: &mut Tx,
    Locked { standing, mut thread, mut first }: Locked,
    mut cached_run: Option<Current>,
    mut performed: Option<&Performed>,
    mut restarts: u32,
) -> Result<Option<(Current, Action)>> {
    let Driver { runtime, gate, lease } = driver;
    let is_lease_checked = first.is_some();
    let usage = performed.map(|it| driver.count_usage(tx, it, standing.revision)).transpose()?.unwrap_or_default();
    performed.iter().try_for_each(|performed| driver.keep_stopped_reply(tx, performed))?;

    let mut parked = Vec::new();
    while let Some((mut current, agent, mut acting)) =
        driver.next_run(tx, &standing, &mut thread, (first.take(), cached_run.take()), (performed, &parked))?
    {
        // Write down the reply or the results, the answers of delegates, and what a crash cut short.
        let journal = &mut current.journal;
        let seq = journal.state.seq;
        if let Some(performed) = performed.take().filter(|it| it.run == acting.run && it.seq == seq) {
            driver.write_down(tx, journal, &mut acting, performed, usage)?;
        }
        journal.delegate_approval = delegation::collect(tx, journal, &mut acting)?;
        driver.recover(tx, journal, &acting)?;
        if journal.state.seq > seq {
            restarts = 0;
        }

        let is_held = standing.held || runtime.stopping.is_cancelled();
        let stop = next_stop(driver, tx, &mut current, (&agent, &acting), is_held, restarts)?;
        thread.sources = acting.sources;
        if restarts == 0 || matches!(stop, Stop::Over) {
            lease.progress(tx)?;
        }
        match stop {
            Stop::Perform(action) => {
                current.journal.save(runtime, gate, tx, Status::Running)?;
                if !is_lease_checked {
                    lease.check(tx)?;
                }
                return Ok(Some((current, action)));
            }
            Stop::Wait if current.serves_caller && current.journal.approval().is_some() => {
                driver.park(tx, &mut current.journal, &agent)?;
                parked.push(current.journal.run.run);
            }
            Stop::Wait => return driver.wait(tx, current),
            Stop::Hold => return driver.hold(tx, &standing, &mut current.journal).map(|()| None),
            Stop::NextSpeaker => {
                current.journal.save(runtime, gate, tx, Status::Running)?;
                cached_run = Some(current.journal.into());
            }
            Stop::Over if current.is_alone => break,
            Stop::Over => restarts = 0,
        }
    }
    lease.finish(tx).map(|()| None)
}

/// Asks the journal what comes next: build the context and ask the model, take its calls to the gate, or answer.
fn next_stop(
    driver: &Driver,
    tx: &mut Tx,
    current: &mut Current,
    (agent, acting): (&Agent, &ActingRun),
    is_held: bool,
    restarts: u32,
) -> Result<Stop> {
    loop {
        let ending = match current.journal.state.next() {
            Next::Nothing => return Ok(Stop::Over),
            _ if restarts >= RESTARTS => Ending::Failed(
                Error::internal(format!("Murre crashed {RESTARTS} times in a row while it worked on this step"))
                    .hint("the log says why; `murre run retry` goes on from here"),
            ),
            Next::Think | Next::Call(_) if agent.withheld => Ending::Failed(agent.withheld_error()),
            Next::Think | Next::Call(_) if is_held => return Ok(Stop::Hold),
            Next::Think => match driver.prepare(tx, current, acting, agent)? {
                Ok(Some(stop)) => return Ok(stop),
                Ok(None) => continue,
                Err(error) => Ending::Failed(error),
            },
            Next::Call(open) => match calls::admit(driver, tx, &mut current.journal, acting, open)? {
                Some(stop) => return Ok(stop),
                None => continue,
            },
            Next::Answer => match answer::judge(tx, &mut current.journal, acting, agent, current.fit.take())? {
                Verdict::Unchecked(schema) => return Ok(Stop::Perform(Action::CheckAnswer(schema))),
                Verdict::Ends(ending) => ending,
                Verdict::Corrected => continue,
                Verdict::NextSpeaker => return Ok(Stop::NextSpeaker),
            },
        };
        current.journal.end(&driver.runtime, &driver.gate, tx, ending)?;
    }
}
