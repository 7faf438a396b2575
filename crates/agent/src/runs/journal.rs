//! A run's journal in the database, and the row that sums it up.

use murre_base::db::{Conn, Json, Tx};
use murre_base::traces::{self, Parent, SpanStart};
use murre_base::{AccountId, Result, RunId, ThreadId};
use murre_billing::Usage;
use murre_gate::approvals::{self, Answer, ApprovalId};
use murre_gate::audit::Outcome;
use murre_gate::{Effect, Gate, rules};

use super::notifications::{self, Notification};
use super::{COLUMNS, Run, Status, crash, spans, wake};
use crate::agents::Agent;
use crate::fold::{Ending, Event, Progress, State};
use crate::threads::{self, Author, Viewer};
use crate::{Runtime, agents, prompt};

/// Of the events' format. A change to it comes with a way to read the older ones.
const VERSION: u32 = 1;

const WAITING: &str =
    "A person is looking at this, and I will tell you the outcome here. You can go on writing meanwhile.";

/// Use one only while its thread is locked.
pub struct Journal {
    pub account: AccountId,
    pub run: Run,
    pub state: State,
    /// What one of its delegates waits for.
    pub delegate_approval: Option<ApprovalId>,
    /// Who sent the message, as the record names them.
    pub begun_by: String,
    /// The account's, if this transaction has read it.
    pub revision: Option<i64>,
    /// The number of events when the row was last written. Events that change nothing in the row leave it behind.
    pub row_seq: u32,
    channel: Option<String>,
    trace: Option<SpanStart>,
    /// What the row says, and the number of events that this is known to sum up.
    saved: (Box<Run>, u32),
}

impl Journal {
    /// Writes the first event of a run whose row was just made, and counts it already.
    pub fn begin(
        tx: &mut Tx,
        (account, begun_by): (&AccountId, &str),
        (mut run, place, trace): (Run, u32, Option<SpanStart>),
        event: Event,
    ) -> Result<Self> {
        insert(tx, &run.run, 1, &event)?;
        let state = State::at(place).apply(event);
        run.attachments = state.attachments();
        if !run.attachments.is_empty() {
            tx.send("UPDATE runs SET attachments = $2 WHERE id = $1", &[&run.run, &Json(&run.attachments)])?;
        }
        crash::around_commit(tx);
        Ok(Self {
            account: account.clone(),
            saved: (run.clone().into(), 1),
            run,
            state,
            delegate_approval: None,
            begun_by: begun_by.into(),
            revision: None,
            row_seq: 1,
            channel: None,
            trace,
        })
    }

    /// Adds an event to a run that was begun in this same transaction.
    pub fn open_with(tx: &mut Tx, run: &RunId, event: Event) -> Result<()> {
        insert(tx, run, 2, &event)?;
        tx.execute("UPDATE runs SET seq = 2 WHERE id = $1", &[run]).map(drop)
    }

    /// For a database that no node is using.
    pub fn note_restore(tx: &mut Tx, run: &RunId) -> Result<()> {
        let sql =
            "UPDATE runs SET seq = (SELECT MAX(events.seq) FROM events WHERE run = $1) + 1 WHERE id = $1 RETURNING seq";
        let seq = tx.one(sql, &[run])?;
        insert(tx, run, seq, &Event::Restored)
    }

    pub fn load(conn: &mut Conn, id: &RunId) -> Result<Self> {
        let sql = format!("SELECT account, begun_by, seq, place, channel, trace, {COLUMNS} FROM runs WHERE id = $1");
        let ((account, begun_by, row_seq), place, channel, trace, run): (_, _, _, Option<Json<SpanStart>>, Run) =
            conn.one(&sql, &[id])?;
        let mut journal = Self {
            account,
            saved: (run.clone().into(), 0),
            run,
            state: State::at(place),
            delegate_approval: None,
            begun_by,
            revision: None,
            row_seq,
            channel,
            trace: trace.map(|Json(start)| start),
        };
        conn.each("SELECT event FROM events WHERE run = $1 ORDER BY seq", &[id], |text: String| {
            match murre_base::json::read_stored(&text) {
                Ok(event) => journal.apply(event),
                Err(_) => (journal.state.seq, journal.state.is_damaged) = (journal.state.seq + 1, true),
            }
        })?;
        journal.saved.1 = journal.state.seq;
        Ok(journal)
    }

    pub fn append(&mut self, tx: &mut Tx, event: Event) -> Result<()> {
        insert(tx, &self.run.run, self.state.seq + 1, &event)?;
        self.apply(event);
        Ok(())
    }

    fn apply(&mut self, event: Event) {
        self.state = std::mem::take(&mut self.state).apply(event);
    }

    /// The run's span, while traces are on.
    pub fn span(&self, gate: &Gate) -> Parent {
        self.trace.as_ref().filter(|_| gate.tracer.is_on()).map(|start| start.context.clone())
    }

    /// A run that is tried again has ended its span, and needs another.
    pub fn begin_span(&mut self, gate: &Gate, tx: &mut Tx) -> Result<()> {
        self.trace = gate.tracer.start(traces::current().as_deref());
        tx.execute("UPDATE runs SET trace = $2 WHERE id = $1", &[&self.run.run, &self.trace.as_ref().map(Json)])
            .map(drop)
    }

    /// The question that holds it up: its own, or a delegate's.
    pub fn approval(&self) -> Option<&ApprovalId> {
        self.state.approval().or(self.delegate_approval.as_ref())
    }

    /// Names a call of the latest reply among all runs' calls.
    pub fn place_of(&self, call: usize) -> String {
        format!("{} {} {call}", self.run.run, self.state.replies)
    }

    /// Brings the row up to date, and tells those who wait if the run has settled.
    pub fn save(&mut self, runtime: &Runtime, gate: &Gate, tx: &mut Tx, status: Status) -> Result<()> {
        let approval = self.approval().filter(|_| !status.is_over()).cloned();
        let Self { run, state, .. } = self;
        if (self.saved.1, run.status, &run.approval) == (state.seq, status, &approval) {
            return Ok(());
        }
        let is_asked_anew = status == Status::Waiting && (run.status, &run.approval) != (status, &approval);
        if status != Status::Waiting {
            run.second_person = None;
        } else if let (Some(id), true, None) = (&approval, is_asked_anew, &state.lineage) {
            let asked = approvals::get(tx, &self.account, id)?;
            notifications::pass_question_on(gate, tx, &self.account, (&run.run, self.channel.as_deref()), &asked)?;
            run.second_person = asked.second_person.map(|second| second.group);
        }
        run.status = status;
        run.approval = approval;
        run.usage = state.usage;
        run.handed_over = state.is_left_to_person;
        run.text = state.answer();
        run.output.clone_from(&state.output);
        state.speaker().inspect(|speaker| run.agent = speaker.agent.clone());
        run.attachments = state.attachments();
        run.error = if let Some(Ending::Failed(error)) = &state.ending { Some(error.clone()) } else { None };
        crash::around_commit(tx);
        self.saved.1 = state.seq;
        if *self.saved.0 == *run && status == Status::Running {
            return Ok(());
        }
        let transcript = if status.is_over() {
            let agent = match self.revision {
                Some(revision) => runtime.agents.of_run(tx, (&self.account, revision), &run.agent),
                None => agents::of_run(tx, &self.account, &run.agent),
            };
            Some(Json(prompt::transcript(state, &agent?)))
        } else {
            None
        };
        let Usage { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost } = run.usage;
        let error = run.error.as_ref().map(Json);
        tx.send(
            "UPDATE runs SET seq = $2, status = $3, approval = $4, text = $5, error = $6, input_tokens = $7,
                 output_tokens = $8, cost = $9, transcript = $10, attachments = $11, output = $12, agent = $13,
                 cache_read_tokens = $14, cache_write_tokens = $15, agent_version = $16, left_to_person = $17
             WHERE id = $1",
            &[
                &run.run,
                &state.seq,
                &status,
                &run.approval,
                &run.text,
                &error,
                &input_tokens,
                &output_tokens,
                &cost,
                &transcript,
                &Json(&run.attachments),
                &run.output.as_ref().map(Json),
                &run.agent,
                &cache_read_tokens,
                &cache_write_tokens,
                &run.agent_version,
                &run.handed_over,
            ],
        )?;
        self.row_seq = state.seq;
        (*self.saved.0).clone_from(run);
        if let Some(start) = self.trace.as_ref().filter(|_| status.is_over()) {
            spans::run_ended(gate, tx, start, &self.account, run, &state.prompt);
        }
        if status.is_settled() {
            let runtime = runtime.clone();
            let account = self.account.clone();
            let run = run.clone();
            tx.after_commit(move || {
                runtime.telemetry.settled(&account, &run);
                runtime.watchers.settle(run);
            });
            state.lineage.iter().try_for_each(|parent| wake(gate, tx, &self.account, &parent.thread))?;
        }
        if status.is_over() && state.background.is_some() && !state.is_silent() {
            notifications::work_ended(gate, tx, &self.account, &run.run)?;
        }
        Ok(())
    }

    /// Lets the thread go on without it. The first time, its outside caller is told that it waits.
    pub fn park(&mut self, runtime: &Runtime, gate: &Gate, tx: &mut Tx, agent: &Agent) -> Result<()> {
        if self.state.waiting_text.is_none() {
            let text = agent.waiting_text.as_deref().unwrap_or(WAITING);
            self.append(tx, Event::Parked { text: text.into() })?;
            let place = (&self.run.thread, &self.run.run);
            let message = threads::post(tx, &self.account, place, Author::Agent(&self.run.agent), text)?;
            notifications::tell_caller(gate, tx, &self.account, self.channel.as_deref(), message)?;
        }
        let interim = Json(prompt::transcript(&self.state, agent));
        tx.execute("UPDATE runs SET interim = $2 WHERE id = $1", &[&self.run.run, &interim])?;
        self.save(runtime, gate, tx, Status::Waiting)
    }

    pub fn end(&mut self, runtime: &Runtime, gate: &Gate, tx: &mut Tx, ending: Ending) -> Result<()> {
        self.end_having_used(runtime, gate, tx, ending, Usage::default())
    }

    /// Ends the run, closes what it leaves open, and posts its last word to the thread.
    pub fn end_having_used(
        &mut self,
        runtime: &Runtime,
        gate: &Gate,
        tx: &mut Tx,
        ending: Ending,
        usage: Usage,
    ) -> Result<()> {
        for (call, progress) in self.state.open_calls() {
            if matches!(progress, Progress::Intended(intent) if intent.effect == Effect::Local) {
                gate.forget_call(tx, &self.place_of(call))?;
            }
        }
        let mut may_have_written = false;
        for progress in self.state.unsettled() {
            match progress {
                Progress::Intended(intent) => {
                    gate.close(tx, &self.account, &intent.record, Outcome::Unknown, None)?;
                    may_have_written |= !intent.effect.is_repeatable();
                }
                Progress::Asked(id) => {
                    let withdrawn = approvals::settle(gate, tx, id, Answer::Withdrawn, None)?;
                    may_have_written |= withdrawn.is_some_and(|approval| approval.may_have_run());
                }
                Progress::Delegated(_) => may_have_written = true,
                Progress::Fresh | Progress::Returned(_) => {}
            }
        }
        if ending != Ending::Done {
            cancel_children(runtime, gate, tx, self)?;
            runtime.billing.unreserve(tx, &self.account, &self.run.run)?;
        }
        if self.state.has_proposed {
            rules::forget_run(tx, &self.run.thread, &self.run.run)?;
        }
        self.append(tx, Event::Ended { ending: ending.clone(), usage })?;
        let warning = if may_have_written { " A call that it had begun may have taken effect." } else { "" };
        let (status, author, text) = match ending {
            Ending::Done => (Status::Done, Author::Agent(&self.run.agent), self.state.answer()),
            Ending::Failed(error) => (Status::Failed, Author::Murre, format!("The run failed: {error}.{warning}")),
            Ending::Cancelled => (Status::Cancelled, Author::Murre, format!("The run was cancelled.{warning}")),
        };
        if self.state.is_silent() {
            threads::post_quietly(tx, &self.account, (&self.run.thread, &self.run.run), "Nothing to report.")?;
        // A room's answers were posted as they came.
        } else if status != Status::Done || (self.state.round.is_none() && !self.state.is_left_to_person) {
            let notification = Notification::Message(threads::post(
                tx,
                &self.account,
                (&self.run.thread, &self.run.run),
                author,
                &text,
            )?);
            self.channel.iter().try_for_each(|channel| notification.queue(gate, tx, &self.account, channel))?;
        }
        self.save(runtime, gate, tx, status)
    }
}

/// The primary key refuses an event whose number is taken.
fn insert(tx: &mut Tx, run: &RunId, seq: u32, event: &Event) -> Result<()> {
    tx.append("events", &[run, &seq, &tx.now(), &VERSION, &Json(event)])
}

/// Ends the runs that one which is ending has handed work to.
fn cancel_children(runtime: &Runtime, gate: &Gate, tx: &mut Tx, journal: &Journal) -> Result<()> {
    let root = journal.state.lineage.as_ref().map_or(&journal.run.run, |lineage| &lineage.root);
    let sql = "SELECT id, thread FROM runs WHERE root = $1 AND parent = $2 AND transcript IS NULL ORDER BY id";
    for (id, thread) in tx.all::<(RunId, ThreadId)>(sql, &[root, &journal.run.run])? {
        Viewer::whole(&journal.account).lock(tx, &thread)?;
        let mut child = Journal::load(tx, &id)?;
        if !child.run.status.is_over() {
            child.end(runtime, gate, tx, Ending::Cancelled)?;
        }
    }
    Ok(())
}
