//! Accepting a message: the one transaction that puts it on disk, in its thread's queue.

use murre_base::db::Tx;
use murre_base::jobs::Job;
use murre_base::text::quote;
use murre_base::{Error, Kind, Result, RunId, ThreadId};
use murre_gate::approvals::{self, Answer, ApprovalId};
use murre_gate::budgets::Usage;
use murre_gate::tokens::TokenId;
use murre_gate::{Gate, Name, Outsider, accounts};

use super::fold::Event;
use super::journal::Journal;
use super::{Run, Status, UNFINISHED};
use crate::threads::{self, Opening, Role, Viewer};
use crate::{Runtime, THREAD_JOB, agents};

const QUEUED_IN_A_THREAD: usize = 100;

pub struct Message {
    pub run: RunId,
    pub thread: ThreadId,
    pub is_new_thread: bool,
    pub prompt: String,
    pub agent: Option<Name>,
    pub caller: Option<Outsider>,
    pub sender: Sender,
}

pub struct Sender {
    pub viewer: Viewer,
    pub token: TokenId,
    pub label: String,
    pub only_agents: Option<Vec<Name>>,
}

pub fn accept(runtime: &Runtime, gate: &Gate, tx: &mut Tx, message: Message) -> Result<Run> {
    let Message { run, thread, is_new_thread, prompt, agent, caller, sender } = message;
    let account = &sender.viewer.account;
    let held = accounts::standing(tx, account)?.held;
    let existing = if is_new_thread { None } else { Some(sender.viewer.lock(tx, &thread)?) };
    if existing.as_ref().is_some_and(|existing| existing.caller != caller) {
        return Err(Error::missing("thread", &thread));
    }
    let usual =
        existing.as_ref().map(|thread| &thread.agent).or(sender.only_agents.as_ref().and_then(|only| only.first()));
    let name = agent.as_ref().or(usual).map_or(agents::ASSISTANT, |name| name);
    if sender.only_agents.as_ref().is_some_and(|only| !only.iter().any(|allowed| **allowed == *name)) {
        return Err(Error::forbidden(format!("this token cannot ask agent {}", quote(name))));
    }
    let agent = agents::get(tx, account, name)?;
    runtime.models.find(agent.model.as_deref())?;

    let (place, ahead) = match &existing {
        None => {
            let opening = Opening {
                id: &thread,
                agent: &agent.name,
                caller: &caller,
                token: &sender.token,
                first_message: &prompt,
            };
            threads::begin(tx, account, opening)?;
            (1, 0)
        }
        Some(existing) => {
            if existing.agent != agent.name {
                threads::hand_to(tx, &thread, &agent.name)?;
            }
            let last: u32 = tx.one("SELECT MAX(place) FROM runs WHERE thread = $1", &[&thread])?;
            (last + 1, join_queue(gate, tx, &sender, &thread, caller.is_none())?)
        }
    };
    let status = if held || ahead > 0 { Status::Queued } else { Status::Running };
    tx.execute(
        "INSERT INTO runs (id, account, thread, place, agent, begun_by, created, status) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        &[&run, account, &thread, &place, &agent.name, &sender.label, &tx.now(), &status],
    )?;
    threads::post(tx, account, (&thread, &run), Role::User, &prompt)?;
    gate.jobs.queue(tx, account, Job { kind: THREAD_JOB.into(), subject: thread.to_string() })?;

    let (text, usage, created) = (String::new(), Usage::default(), tx.now());
    let run = Run {
        run,
        thread,
        agent: agent.name,
        status,
        text,
        error: None,
        approval: None,
        attachments: Vec::new(),
        usage,
        created,
    };
    let mut journal = Journal::empty(account.clone(), run, place);
    journal.append(tx, Event::Accepted { prompt })?;
    journal.save(runtime, tx, status)?;
    Ok(journal.run)
}

/// Returns how many runs are ahead. The person's message declines a call that waits for their yes; an outsider's
/// does not, since the question is not put to them. An unknown outcome is never passed over.
fn join_queue(gate: &Gate, tx: &mut Tx, sender: &Sender, thread: &ThreadId, from_person: bool) -> Result<usize> {
    let account = &sender.viewer.account;
    let ahead: Vec<(RunId, Option<ApprovalId>)> =
        tx.all(&format!("SELECT id, approval {UNFINISHED} AND thread = $2 ORDER BY place"), &[account, thread])?;
    if ahead.len() > QUEUED_IN_A_THREAD {
        let message = format!("{QUEUED_IN_A_THREAD} messages already wait in this thread");
        return Err(Error::new(Kind::RateLimited, message)
            .hint("wait for their answers, or begin a new thread")
            .retry_after(5));
    }
    if let Some((run, Some(approval))) = ahead.first().filter(|_| from_person)
        && approvals::get(tx, account, approval)?.kind == approvals::Kind::Call
        && approvals::settle(gate, tx, approval, Answer::Declined, Some(sender.label.clone()))?.is_some()
    {
        tx.execute("UPDATE runs SET may_ask = 0 WHERE id = $1", &[run])?;
    }
    Ok(ahead.len())
}
