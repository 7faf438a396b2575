//! One step of a thread, as one transaction: write down what happened, and decide what happens next.
//!
//! Locks are taken in the order account, thread, approval, budget, job, here and wherever else runs are changed.

use std::sync::Arc;
use std::time::Duration;

use murre_base::db::Tx;
use murre_base::jobs::Lease;
use murre_base::wake::Listener;
use murre_base::{AccountId, Error, Kind, Result, RunId, ThreadId};
use murre_gate::audit::Outcome;
use murre_gate::budgets::{Tokens, Usage};
use murre_gate::{Acting, Admission, Area, Earlier, Effect, Gate, Name, Permit, Returned, Tool, Unfrozen, accounts};

use serde::Deserialize;

use super::answer::{self, Verdict};
use super::delegation::{self, Begun};
use super::fold::{CallResult, Ending, Event, Intent, Next, Progress};
use super::journal::Journal;
use super::think::{Request, Thought};
use super::{Status, UNFINISHED, addresses, engine};
use crate::Runtime;
use crate::agents::{self, Agent};
use crate::model::{Engine, Turn};
use crate::threads::{self, Viewer};

/// Limit: Reads of one run at once.
const READS_AT_ONCE: usize = 16;
/// Limit: Restarts with no progress before a run fails.
const RESTARTS: u32 = 5;

/// What the driver did, for the run that had `seq` events.
pub struct Happened {
    pub run: RunId,
    pub agent: Name,
    pub askers: Vec<Name>,
    pub seq: u32,
    pub took: Duration,
    pub what: What,
}

pub enum What {
    Thought(Thought),
    Called(Vec<Called>),
}

pub struct Called {
    pub call: usize,
    pub tool: Arc<Tool>,
    pub returned: Returned,
}

/// What the driver is to do.
pub enum Action {
    Think(Request),
    Call(Vec<(usize, Permit)>),
    /// Make the first connection to servers whose tools are not frozen yet.
    Connect(Vec<Unfrozen>),
    /// Wait until other runs' model calls have ended.
    Wait(Listener<AccountId, ()>),
    /// Wait for a person or for delegates, and keep the job: the run's engine is on this node.
    Linger(Arc<dyn Engine>),
}

/// The run that a driver is at. But for an engine, it only saves reading the journal again.
pub struct Current {
    pub journal: Journal,
    pub history: Option<Arc<Vec<Turn>>>,
    pub has_connected: bool,
    /// It ends with this.
    pub engine: Option<Arc<dyn Engine>>,
}

impl From<Journal> for Current {
    fn from(journal: Journal) -> Self {
        Self { journal, history: None, has_connected: false, engine: None }
    }
}

pub struct Advance<'a> {
    pub runtime: &'a Runtime,
    pub gate: &'a Gate,
    pub lease: &'a Lease,
    /// How often the job was taken up since it last got further.
    pub restarts: u32,
}

/// Where deciding left a run.
pub enum Stop {
    Acts(Action),
    /// For a person, or for its delegates.
    Waits,
    /// Another member of its room takes over.
    Passed,
    Held,
    Over,
}

impl Advance<'_> {
    /// None means that this driver is done.
    pub fn run(
        mut self,
        tx: &mut Tx,
        mut known: Option<Current>,
        mut happened: Option<&Happened>,
    ) -> Result<Option<(Current, Action)>> {
        let thread = ThreadId::from(self.lease.job.subject.as_str());
        let account = self.lease.account.clone();
        let standing = accounts::standing(tx, &account)?;
        let thread = match (Viewer { account: account.clone(), token: None }).lock(tx, &thread) {
            Err(error) if error.kind == Kind::NotFound => return self.lease.finish(tx).map(|()| None),
            locked => locked?,
        };
        let mut marked = thread.marked;
        // A model call costs money even if its run was cancelled meanwhile.
        let used = match happened {
            Some(Happened { run, agent, askers, what: What::Thought(thought), .. })
                if thought.tokens != Tokens::default() =>
            {
                self.gate.charge(tx, (&account, run), (agent, askers), &thought.model, thought.tokens)?
            }
            _ => Usage::default(),
        };
        loop {
            let sql = format!("SELECT id, seq, begun_by, may_ask {UNFINISHED} AND thread = $2 ORDER BY place LIMIT 1");
            let Some((id, seq, begun_by, may_ask)) = tx.get::<(RunId, u32, _, _)>(&sql, &[&account, &thread.id])?
            else {
                return self.lease.finish(tx).map(|()| None);
            };
            let mut current =
                match known.take().filter(|known| known.journal.run.run == id && known.journal.state.seq == seq) {
                    Some(known) => known,
                    None => Journal::load(tx, &id)?.into(),
                };
            let agent = agents::get(tx, &account, &current.journal.run.agent)?;
            let mut acting = Acting {
                account: account.clone(),
                revision: standing.revision,
                zone: standing.zone.clone(),
                begun_by,
                agent: agent.name.clone(),
                tools: agent.tools.clone(),
                level: agent.approval.min(current.journal.state.ceiling()),
                askers: current.journal.state.askers().into(),
                may_delegate: !agent.delegates.is_empty(),
                has_engine: current.journal.state.prompting.is_some(),
                run: id,
                thread: thread.id.clone(),
                outsider: thread.caller.clone(),
                marked,
                may_ask,
            };
            if let Some(happened) = happened.take().filter(|happened| happened.run == acting.run && happened.seq == seq)
            {
                self.write_down(tx, &mut current.journal, &mut acting, happened, used)?;
            }
            current.journal.relayed = delegation::collect(tx, &mut current.journal, &mut acting)?;
            marked = acting.marked;
            self.recover(tx, &mut current.journal, &acting)?;
            if current.journal.state.seq > seq {
                self.restarts = 0;
            }
            let stop =
                self.decide(tx, &mut current, &acting, &agent, standing.held || self.runtime.stopping.is_cancelled())?;
            if self.restarts == 0 || matches!(stop, Stop::Over) {
                self.lease.progress(tx)?;
            }
            match stop {
                Stop::Over => self.restarts = 0,
                Stop::Passed => {
                    current.journal.save(self.runtime, self.gate, tx, Status::Running)?;
                    known = Some(current.journal.into());
                }
                Stop::Acts(action) => {
                    current.journal.save(self.runtime, self.gate, tx, Status::Running)?;
                    return self.lease.check(tx).map(|()| Some((current, action)));
                }
                Stop::Waits => {
                    let status = if current.journal.approval().is_some() { Status::Waiting } else { Status::Running };
                    current.journal.save(self.runtime, self.gate, tx, status)?;
                    return match current.engine.clone().filter(|engine| engine.fault().is_none()) {
                        Some(engine) => self.lease.check(tx).map(|()| Some((current, Action::Linger(engine)))),
                        None => self.lease.finish(tx).map(|()| None),
                    };
                }
                Stop::Held => {
                    let queued = current.journal.run.status == Status::Queued;
                    let asking = current.journal.approval().is_some();
                    let status = if asking {
                        Status::Waiting
                    } else if queued {
                        Status::Queued
                    } else {
                        Status::Running
                    };
                    current.journal.save(self.runtime, self.gate, tx, status)?;
                    return if standing.held { self.lease.hold(tx) } else { self.lease.pass_on(tx) }.map(|()| None);
                }
            }
        }
    }

    fn write_down(
        &self,
        tx: &mut Tx,
        journal: &mut Journal,
        acting: &mut Acting,
        happened: &Happened,
        usage: Usage,
    ) -> Result<()> {
        let mut ms = happened.took.as_millis() as u64;
        let calls = match &happened.what {
            What::Called(calls) => calls,
            What::Thought(Thought { model, said, falls_back, .. }) => {
                engine::write_down(self.gate, tx, journal, said.as_ref())?;
                return match said.clone() {
                    Some(Ok(said)) => journal.append(tx, Event::Replied { model: model.clone(), said, usage, ms }),
                    Some(Err(cause)) if *falls_back => journal.append(tx, Event::FellBack { cause, usage, ms }),
                    Some(Err(error)) => {
                        journal.end_having_used(self.runtime, self.gate, tx, Ending::Failed(error), usage)
                    }
                    None => Ok(()),
                };
            }
        };
        for Called { call, tool, returned } in calls {
            let Some(intent) = intents(journal).into_iter().find_map(|(at, intent)| (at == *call).then_some(intent))
            else {
                continue;
            };
            // Calls made side by side took their time once.
            let (call, ms) = (*call, std::mem::take(&mut ms));
            let event = match returned.result.clone() {
                Err(error) if error.kind == Kind::OutcomeUnknown && !intent.effect.is_repeatable() => {
                    self.doubt(tx, journal, acting, (call, &intent), &error.message, ms)?;
                    continue;
                }
                Err(error) => Event::Returned { call, result: CallResult::Failed(error), ms, echoes: true },
                Ok(data) if tool.area == Area::Delegation => {
                    Event::Delegated { call, run: Begun::deserialize(data)?.run, ms }
                }
                Ok(data) if tool.is_built_in() => {
                    let echoes = addresses::may_echo(tool, returned.untrusted);
                    Event::Returned { call, result: CallResult::Data(data), ms, echoes }
                }
                Ok(result) => Event::Returned { call, result: CallResult::Tool(result), ms, echoes: false },
            };
            self.gate.close(tx, &acting.account, &intent.record, returned.outcome, Some(returned.took))?;
            journal.append(tx, event)?;
            returned.settle(tx)?;
            if (intent.untrusted || returned.untrusted) && !acting.marked {
                threads::mark(tx, &acting.thread)?;
                acting.marked = true;
            }
        }
        Ok(())
    }

    /// No call is under way now, so an intent that is still open was cut short. If it was a write, a person must say.
    fn recover(&self, tx: &mut Tx, journal: &mut Journal, acting: &Acting) -> Result<()> {
        for (call, intent) in intents(journal) {
            if intent.effect.is_repeatable() {
                self.gate.close(tx, &acting.account, &intent.record, Outcome::Unknown, None)?;
            } else {
                self.doubt(tx, journal, acting, (call, &intent), "Murre stopped while the call was under way", 0)?;
            }
        }
        Ok(())
    }

    fn doubt(
        &self,
        tx: &mut Tx,
        journal: &mut Journal,
        acting: &Acting,
        (call, intent): (usize, &Intent),
        cause: &str,
        ms: u64,
    ) -> Result<()> {
        let approval = self.gate.doubt(tx, acting, &intent.record, (&intent.seal, intent.effect), cause)?;
        journal.append(tx, Event::Asked { call, approval, ms })
    }

    fn decide(&self, tx: &mut Tx, current: &mut Current, acting: &Acting, agent: &Agent, held: bool) -> Result<Stop> {
        loop {
            let ending = match current.journal.state.next() {
                Next::Nothing => return Ok(Stop::Over),
                Next::Answer => match answer::judge(tx, &mut current.journal, acting, agent)? {
                    Verdict::Ends(ending) => ending,
                    Verdict::Corrected => continue,
                    Verdict::Passed => return Ok(Stop::Passed),
                },
                _ if held => return Ok(Stop::Held),
                _ if self.restarts >= RESTARTS => Ending::Failed(
                    Error::internal(format!("Murre stopped {RESTARTS} times in a row at this step"))
                        .hint("the log says why it stopped; then send the message again"),
                ),
                Next::Call(open) => match self.admit(tx, &mut current.journal, acting, open)? {
                    Some(stop) => return Ok(stop),
                    None => continue,
                },
                Next::Think => match self.prepare(tx, current, acting, agent)? {
                    Ok(Some(stop)) => return Ok(stop),
                    Ok(None) => continue,
                    Err(error) => Ending::Failed(error),
                },
            };
            current.journal.end(self.runtime, self.gate, tx, ending)?;
        }
    }

    /// Takes the next calls to the gate: reads that follow each other together, anything else alone and in order.
    /// Delegates work side by side, and what follows them waits for their answers.
    /// None means that all of them were answered on the spot.
    fn admit(&self, tx: &mut Tx, journal: &mut Journal, acting: &Acting, open: Vec<usize>) -> Result<Option<Stop>> {
        let (mut permits, mut delegated) = (Vec::new(), 0);
        for call in open {
            let Some(step) = journal.state.steps.last() else { break };
            let (wanted, progress) = (&step.said.calls[call], &step.calls[call]);
            if let Progress::Delegated(_) = progress {
                delegated += 1;
                continue;
            } else if delegated > 0 && (wanted.name != delegation::ALIAS || delegated == delegation::AT_ONCE) {
                break;
            }
            let is_read = self.gate.effect_of(tx, acting, &wanted.name)?.is_none_or(|effect| effect == Effect::Read);
            if !permits.is_empty() && (!is_read || permits.len() == READS_AT_ONCE) {
                break;
            }
            let earlier = match progress {
                Progress::Asked(approval) => Earlier::Asked(approval),
                Progress::Intended(intent) => Earlier::CutShort(&intent.seal),
                Progress::Fresh | Progress::Delegated(_) | Progress::Returned(_) => Earlier::Nothing,
            };
            let result =
                match self.gate.admit(tx, acting, (&wanted.name, &wanted.arguments), earlier, addresses::was_given)? {
                    Admission::Refused(error) => CallResult::Failed(error),
                    Admission::Happened => CallResult::Happened,
                    Admission::Waits(approval) => {
                        if !matches!(progress, Progress::Asked(asked) if *asked == approval) {
                            journal.append(tx, Event::Asked { call, approval, ms: 0 })?;
                        }
                        return Ok(Some(if permits.is_empty() {
                            Stop::Waits
                        } else {
                            Stop::Acts(Action::Call(permits))
                        }));
                    }
                    Admission::Runs(permit) => {
                        let (record, seal, effect) =
                            (permit.record().clone(), permit.seal().into(), permit.tool().effect);
                        let intent = Intent { record, seal, effect, untrusted: permit.is_untrusted() };
                        journal.append(tx, Event::Intended { call, intent })?;
                        permits.push((call, permit));
                        if is_read { continue } else { break }
                    }
                };
            journal.append(tx, Event::Returned { call, result, ms: 0, echoes: true })?;
        }
        Ok(if permits.is_empty() {
            (delegated > 0).then_some(Stop::Waits)
        } else {
            Some(Stop::Acts(Action::Call(permits)))
        })
    }
}

fn intents(journal: &Journal) -> Vec<(usize, Intent)> {
    let open = journal.state.open_calls().filter(|_| journal.state.ending.is_none());
    open.filter_map(
        |(call, progress)| if let Progress::Intended(intent) = progress { Some((call, intent.clone())) } else { None },
    )
    .collect()
}
