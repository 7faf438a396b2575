//! A run's journal in the database, and the row that sums it up.

use murre_base::db::{Conn, Json, Tx};
use murre_base::{AccountId, Error, Result, RunId};
use murre_gate::Gate;
use murre_gate::approvals::{self, Answer};
use murre_gate::audit::Outcome;
use murre_gate::budgets::Usage;

use super::fold::{Ending, Event, Progress, State};
use super::{COLUMNS, Run, Status, crash};
use crate::threads::{self, Role};
use crate::{Runtime, agents, prompt};

/// Of the events' format. A change to it comes with a way to read the older ones.
const VERSION: u32 = 1;

/// Use one only while its thread is locked.
pub struct Journal {
    pub account: AccountId,
    pub run: Run,
    pub state: State,
    /// The row's `seq` and `status`, as last written.
    saved: (u32, Status),
}

impl Journal {
    /// For a run whose row was just made.
    pub fn empty(account: AccountId, run: Run, place: u32) -> Self {
        Self { account, saved: (0, run.status), run, state: State { place, ..State::default() } }
    }

    pub fn load(conn: &mut Conn, id: &RunId) -> Result<Self> {
        let (account, place, run) =
            conn.one(&format!("SELECT account, place, {COLUMNS} FROM runs WHERE id = $1"), &[id])?;
        let mut journal = Self::empty(account, run, place);
        conn.each("SELECT event FROM events WHERE run = $1 ORDER BY seq", &[id], |Json(event)| journal.apply(event))?;
        journal.saved.0 = journal.state.seq;
        Ok(journal)
    }

    /// The primary key refuses an event whose number is taken.
    pub fn append(&mut self, tx: &mut Tx, event: Event) -> Result<()> {
        let sql = "INSERT INTO events VALUES ($1, $2, $3, $4, $5)";
        tx.execute(sql, &[&self.run.run, &(self.state.seq + 1), &tx.now(), &VERSION, &Json(&event)])?;
        self.apply(event);
        Ok(())
    }

    fn apply(&mut self, event: Event) {
        self.state = std::mem::take(&mut self.state).apply(event);
    }

    /// Brings the row up to date, and tells those who wait if the run has settled.
    pub fn save(&mut self, runtime: &Runtime, tx: &mut Tx, status: Status) -> Result<()> {
        if self.saved == (self.state.seq, status) {
            return Ok(());
        }
        let Self { run, state, .. } = self;
        (run.status, run.usage, run.text) = (status, state.usage, state.answer().into());
        run.approval = state.approval().filter(|_| !status.is_over()).cloned();
        run.attachments = state.attachments();
        run.error = if let Some(Ending::Failed(error)) = &state.ending { Some(error.clone()) } else { None };
        let transcript = if status.is_over() {
            Some(Json(prompt::transcript(state, &agents::get(tx, &self.account, &run.agent)?)))
        } else {
            None
        };
        let (Usage { input_tokens, output_tokens, cost }, error) = (run.usage, run.error.as_ref().map(Json));
        let changed = tx.execute(
            "UPDATE runs SET seq = $3, status = $4, approval = $5, text = $6, error = $7, input_tokens = $8,
                 output_tokens = $9, cost = $10, transcript = $11, attachments = $12 WHERE id = $1 AND seq = $2",
            &[
                &run.run,
                &self.saved.0,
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
            ],
        )?;
        if changed == 0 {
            return Err(Error::conflict("the run's journal was written elsewhere"));
        }
        self.saved = (state.seq, status);
        if status.is_settled() {
            runtime.watchers.settle(tx, run.clone());
        }
        crash::around_commit(tx);
        Ok(())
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
        let mut in_doubt = false;
        for (_, progress) in self.state.open_calls() {
            match progress {
                Progress::Intended(intent) => {
                    gate.close(tx, &self.account, &intent.record, Outcome::Unknown, None)?;
                    in_doubt |= !intent.effect.is_repeatable();
                }
                Progress::Asked(id) => {
                    let withdrawn = approvals::settle(gate, tx, id, Answer::Withdrawn, None)?;
                    in_doubt |= withdrawn.is_some_and(|approval| approval.kind == approvals::Kind::UnknownOutcome);
                }
                Progress::Fresh | Progress::Returned(_) => {}
            }
        }
        if ending != Ending::Done {
            gate.unreserve(tx, &self.account, &self.run.run)?;
        }
        self.append(tx, Event::Ended { ending: ending.clone(), usage })?;
        let doubt = if in_doubt { " A call that it had begun may have taken effect." } else { "" };
        let (status, role, text) = match ending {
            Ending::Done => (Status::Done, Role::Assistant, self.state.answer().into()),
            Ending::Failed(error) => (Status::Failed, Role::Notice, format!("The run failed: {error}.{doubt}")),
            Ending::Cancelled => (Status::Cancelled, Role::Notice, format!("The run was cancelled.{doubt}")),
        };
        threads::post(tx, &self.account, (&self.run.thread, &self.run.run), role, &text)?;
        self.save(runtime, tx, status)
    }
}
