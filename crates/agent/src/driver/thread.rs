//! A thread inside a step's transaction: taking up its next run, and putting a run aside that cannot go on just now.

use murre_base::db::Tx;
use murre_base::{Error, Result, RunId};
use murre_gate::ActingRun;
use murre_gate::accounts::Standing;

use super::action::{Action, Current, Driver, Performed};
use crate::agents::Agent;
use crate::fold::{Ending, Event};
use crate::inbox::handover;
use crate::runs::journal::Journal;
use crate::runs::{self, First, Status};
use crate::threads::{Thread, ThreadState};

impl Driver {
    /// The run whose turn it is, with its agent as it is now. It takes the thread's sources along.
    pub(super) fn next_run(
        &self,
        tx: &mut Tx,
        standing: &Standing,
        thread: &mut Thread,
        (known, cached_run): (Option<First>, Option<Current>),
        (performed, parked): (Option<&Performed>, &[RunId]),
    ) -> Result<Option<(Current, Agent, ActingRun)>> {
        let account = &self.lease.account;
        let at_work = performed.map(|performed| &performed.run).or(cached_run.as_ref().map(|it| &it.journal.run.run));
        let first = match thread.caller {
            _ if known.is_some() => known,
            Some(_) => runs::first_not_waiting(tx, (account, &thread.id), at_work, parked)?,
            None => runs::first_unfinished(tx, account, &thread.id)?,
        };
        let Some(first) = first else { return Ok(None) };
        let is_current =
            |cached_run: &Current| cached_run.journal.run.run == first.id && cached_run.journal.row_seq == first.seq;
        let mut current = match cached_run.filter(is_current) {
            Some(cached_run) => cached_run,
            None => Journal::load(tx, &first.id)?.into(),
        };
        current.is_alone = first.is_alone;
        current.journal.revision = Some(standing.revision);
        let mut agent = self.runtime.agents.of_run(tx, (account, standing.revision), &current.journal.run.agent)?;
        crate::threads::add_to_known(tx, &thread.id, &mut thread.sources, &agent.sources())?;
        agent.model = thread.model_for(&agent.name).or(agent.model);
        current.journal.run.agent_version = Some(agent.version);
        let state = &current.journal.state;
        current.serves_caller = thread.caller.is_some() && state.lineage.is_none() && state.background.is_none();
        let plain = agent.acting(&self.runtime, tx, (account, standing), thread.caller.clone())?;
        let acting = ActingRun {
            begun_by: current.journal.begun_by.clone(),
            level: agent.approval.min(state.ceiling()),
            askers: state.askers().into(),
            may_hand_over: plain.may_hand_over && current.serves_caller,
            has_engine: state.prompting.is_some(),
            run: first.id,
            root: state.lineage.as_ref().map(|lineage| lineage.root.clone()),
            thread: thread.id.clone(),
            sender: thread.sender.clone(),
            sources: std::mem::take(&mut thread.sources),
            may_ask: first.may_ask,
            was_restored: state.was_restored,
            prechecked: current.prechecked.clone(),
            ..plain
        };
        let is_untouched =
            state.replies == 0 && state.ending.is_none() && performed.is_none_or(|it| it.run != acting.run);
        if state.is_damaged && state.ending.is_none() {
            let error = Error::internal("a part of this run's journal cannot be read");
            let error = error.hint("the audit record says which of its calls were made");
            current.journal.end(&self.runtime, &self.gate, tx, Ending::Failed(error))?;
        } else if current.serves_caller && thread.state == ThreadState::HandedOver && is_untouched {
            current.journal.append(tx, Event::LeftToPerson)?;
            handover::pass_message_on(&self.runtime, &self.gate, tx, (account, thread), &current.journal.state.prompt)?;
            current.journal.end(&self.runtime, &self.gate, tx, Ending::Done)?;
        }
        Ok(Some((current, agent, acting)))
    }

    /// An outside caller's thread goes on while one of its runs waits for a yes.
    pub(super) fn park(&self, tx: &mut Tx, journal: &mut Journal, agent: &Agent) -> Result<()> {
        let question = journal.approval().filter(|asked| journal.run.approval.as_ref() != Some(asked));
        question
            .map_or(Ok(()), |asked| handover::mail_question(&self.runtime, &self.gate, tx, &journal.account, asked))?;
        journal.park(&self.runtime, &self.gate, tx, agent)
    }

    /// A run that waits gives up its job, and so its task and its memory, unless its engine is alive on this node.
    pub(super) fn wait(&self, tx: &mut Tx, mut current: Current) -> Result<Option<(Current, Action)>> {
        let status = if current.journal.approval().is_some() { Status::Waiting } else { Status::Running };
        current.journal.save(&self.runtime, &self.gate, tx, status)?;
        // While it lingers, it answers the job's being queued again itself.
        current.is_alone = false;
        match current.engine.clone().filter(|engine| engine.fault().is_none()) {
            Some(engine) => self.lease.check(tx).map(|()| Some((current, Action::Linger(engine)))),
            None => self.lease.finish(tx).map(|()| None),
        }
    }

    /// The job is kept for when the account is resumed or, if this node is stopping, passed on.
    pub(super) fn hold(&self, tx: &mut Tx, standing: &Standing, journal: &mut Journal) -> Result<()> {
        // It has a reservation if a crash cut its model call short.
        self.runtime.billing.unreserve(tx, &self.lease.account, &journal.run.run)?;
        let status = match journal.run.status {
            _ if journal.approval().is_some() => Status::Waiting,
            Status::Queued => Status::Queued,
            _ => Status::Running,
        };
        journal.save(&self.runtime, &self.gate, tx, status)?;
        if standing.held { self.lease.hold(tx) } else { self.lease.pass_on(tx) }
    }
}
