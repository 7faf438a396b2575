//! Runs: an agent's work on one message.
//!
//! `accept` stores the message, `journal` the events, and `crate::driver` does the work.

pub mod accept;
mod control;
pub mod converse;
pub mod costs;
mod crash;
pub mod delegation;
pub mod history;
pub mod journal;
mod live;
mod missed;
pub mod notifications;
pub(crate) mod operations;
pub mod origins;
pub(crate) mod recorded;
pub(crate) mod regenerate;
mod reply;
mod resent;
pub mod results;
pub(crate) mod spans;
mod telemetry;
mod trail;
pub mod unchanged;
mod watch;
pub mod working;

use murre_base::db::{Conn, FromRow, Json, Param, Row, Tx};
use murre_base::jobs::Job;
use murre_base::{AccountId, Error, Kind, Result, RunId, ThreadId, Time};
use murre_billing::Usage;
use murre_gate::approvals::{self, ApprovalId};
use murre_gate::{Gate, Name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::THREAD_JOB;
use crate::fold::Attachment;
use crate::threads::Viewer;

pub use accept::Addressee;
pub use control::{cancel, cancel_idle_in, keep_stopped_reply, retry};
pub(crate) use live::Feed;
pub use live::Live;
pub use operations::{Cancel, Retry, Wait, operations};
pub use origins::trace;
pub use regenerate::Regenerate;
pub use telemetry::Telemetry;
pub use watch::{Watch, Watchers};

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub run: RunId,
    pub thread: ThreadId,
    /// In a room, the member that spoke last.
    pub agent: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub room: Option<Name>,
    pub status: Status,
    /// The answer, once it is done. In a room, each member's after its name, if there are several. While an outside
    /// caller's run waits for a yes, what to tell them.
    pub text: String,
    /// The answer as data, from an agent with an `output_schema`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Map<String, Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// What it is waiting for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-api-only" = true))]
    pub approval: Option<ApprovalId>,
    /// Set while it waits for a second person: the group that they must be in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub second_person: Option<String>,
    /// The images, sounds and files that its tools returned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-api-only" = true))]
    pub attachments: Vec<Attachment>,
    /// The version of its agent that it used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-api-only" = true))]
    pub agent_version: Option<i64>,
    /// A person has taken the thread over, so it has no answer. Theirs will be in the thread.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub handed_over: bool,
    pub usage: Usage,
    pub created: Time,
}

pub const COLUMNS: &str = "runs.id, thread, runs.agent, runs.room, status, text, error, approval, \
    input_tokens, output_tokens, cost, cache_read_tokens, cache_write_tokens, runs.created, attachments, output, \
    agent_version, left_to_person";

impl FromRow for Run {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (run, thread, agent, room, status, text) = FromRow::from_row(row)?;
        let error = row.json()?;
        let (approval, usage, created) = FromRow::from_row(row)?;
        Ok(Self {
            run,
            thread,
            agent,
            room,
            status,
            text,
            error,
            approval,
            second_person: None,
            attachments: row.json()?,
            output: row.json()?,
            agent_version: row.take()?,
            handed_over: row.take()?,
            usage,
            created,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Running,
    Waiting,
    Done,
    Failed,
    Cancelled,
}
murre_base::stored_as_word!(Status);

impl Status {
    pub fn is_over(self) -> bool {
        matches!(self, Status::Done | Status::Failed | Status::Cancelled)
    }

    /// Whether nothing more happens without a person.
    pub fn is_settled(self) -> bool {
        self.is_over() || self == Status::Waiting
    }
}

impl Run {
    /// A run stops waiting the moment that its approval is decided, which is before its driver hears of it.
    fn up_to_date(mut self, conn: &mut Conn, account: &AccountId) -> Result<Self> {
        if let Some(approval) = self.approval.take().filter(|_| self.status == Status::Waiting) {
            if let Some(open) = if_open(conn, account, &approval)? {
                self.second_person = open.second_person.map(|second| second.group);
                self.approval = Some(approval);
            } else {
                self.status = Status::Running;
            }
        }
        Ok(self)
    }
}

fn if_open(conn: &mut Conn, account: &AccountId, approval: &ApprovalId) -> Result<Option<approvals::Approval>> {
    match approvals::get(conn, account, approval) {
        // A delegate's question goes when its thread is deleted.
        Err(error) if error.kind == Kind::NotFound => Ok(None),
        found => found.map(|approval| approval.decision.is_none().then_some(approval)),
    }
}

pub fn get(conn: &mut Conn, viewer: &Viewer, id: &RunId) -> Result<Run> {
    let sql = format!(
        "SELECT {COLUMNS} FROM runs JOIN threads ON threads.id = thread WHERE runs.id = $3 AND {}",
        Viewer::SEES
    );
    let run: Run = conn.get(&sql, &[&viewer.account, &viewer.token, id])?.ok_or_else(|| Error::missing("run", id))?;
    run.up_to_date(conn, &viewer.account)
}

/// Sees to it that the thread's driver looks at it after `tx`.
fn wake(gate: &Gate, tx: &mut Tx, account: &AccountId, thread: &ThreadId) -> Result<()> {
    gate.jobs.queue(tx, account, job_of(thread))
}

pub fn job_of(thread: &ThreadId) -> Job {
    Job { kind: THREAD_JOB.into(), subject: thread.to_string() }
}

pub fn attachments(conn: &mut Conn, run: &RunId) -> Result<Vec<Attachment>> {
    conn.one("SELECT attachments FROM runs WHERE id = $1", &[run]).map(|Json(all)| all)
}

pub const UNFINISHED: &str = "FROM runs WHERE account = $1 AND transcript IS NULL";

/// In the order in which they run.
pub fn unfinished_in(conn: &mut Conn, account: &AccountId, thread: &ThreadId) -> Result<Vec<Run>> {
    let runs: Vec<Run> =
        conn.all(&format!("SELECT {COLUMNS} {UNFINISHED} AND thread = $2 ORDER BY place"), &[account, thread])?;
    runs.into_iter().map(|run| run.up_to_date(conn, account)).collect()
}

pub fn unfinished_of_agent(conn: &mut Conn, account: &AccountId, agent: &Name) -> Result<Option<RunId>> {
    conn.get(&format!("SELECT id {UNFINISHED} AND agent = $2 LIMIT 1"), &[account, agent])
}

/// For a database that was put back to an earlier state: a run that is not over in it may have gone on to write since.
/// That holds for one that waits too, which goes on by itself when its question expires.
pub fn pause_unfinished(tx: &mut Tx) -> Result<()> {
    let sql = "SELECT account, id, thread, agent FROM runs WHERE transcript IS NULL";
    for (account, run, thread, agent) in tx.all(sql, &[])? {
        murre_gate::held::pause_for(tx, &account, (&run, &thread), &agent)?;
        journal::Journal::note_restore(tx, &run)?;
    }
    Ok(())
}

/// The run whose turn it is in its thread.
#[derive(Clone)]
pub struct First {
    pub id: RunId,
    /// As its row has it.
    pub seq: u32,
    pub may_ask: bool,
    /// The thread has no other that is not over.
    pub is_alone: bool,
}

pub fn first_unfinished(conn: &mut Conn, account: &AccountId, thread: &ThreadId) -> Result<Option<First>> {
    let sql = format!("SELECT id, seq, may_ask {UNFINISHED} AND thread = $2 ORDER BY place LIMIT 2");
    let rows = conn.all(&sql, &[account, thread])?;
    let is_alone = rows.len() == 1;
    Ok(rows.into_iter().next().map(|(id, seq, may_ask)| First { id, seq, may_ask, is_alone }))
}

/// An outside caller's thread goes on past the runs that wait for a person, and past those that are `passed`. A run
/// that is `at_work` stays so until it has to wait itself.
pub fn first_not_waiting(
    conn: &mut Conn,
    (account, thread): (&AccountId, &ThreadId),
    at_work: Option<&RunId>,
    passed: &[RunId],
) -> Result<Option<First>> {
    let sql = format!("SELECT id, seq, may_ask, status, approval {UNFINISHED} AND thread = $2 ORDER BY place");
    let mut runs: Vec<(RunId, _, _, Status, Option<ApprovalId>)> = conn.all(&sql, &[account, thread])?;
    let is_alone = runs.len() == 1;
    runs.sort_by_key(|(id, ..)| Some(id) != at_work);
    for (id, seq, may_ask, status, approval) in runs.into_iter().filter(|(id, ..)| !passed.contains(id)) {
        let approval = approval.filter(|_| status == Status::Waiting);
        if approval.map_or(Ok(None), |approval| if_open(conn, account, &approval))?.is_none() {
            return Ok(Some(First { id, seq, may_ask, is_alone }));
        }
    }
    Ok(None)
}

pub fn unfinished_among(conn: &mut Conn, account: &AccountId, runs: &[RunId]) -> Result<Vec<RunId>> {
    // A statement is kept prepared, so a shorter list is repeated until it has this length.
    const IDS: usize = 64;
    let places: Vec<_> = (2..IDS + 2).map(|place| format!("${place}")).collect();
    let sql = format!("SELECT id {UNFINISHED} AND id IN ({})", places.join(", "));
    let mut unfinished = Vec::new();
    for some in runs.chunks(IDS) {
        let ids = some.iter().cycle().take(IDS).map(|id| id as &dyn Param);
        unfinished
            .extend(conn.all::<RunId>(&sql, &[account as &dyn Param].into_iter().chain(ids).collect::<Vec<_>>())?);
    }
    Ok(unfinished)
}

pub fn is_unfinished(conn: &mut Conn, account: &AccountId, run: &RunId) -> Result<bool> {
    conn.one(&format!("SELECT COUNT(*) {UNFINISHED} AND id = $2"), &[account, run])
}

/// How many of a sender's runs are not over.
pub fn unfinished_from(conn: &mut Conn, account: &AccountId, sender: &str) -> Result<u32> {
    conn.one(&format!("SELECT COUNT(*) {} AND begun_by = $2", UNFINISHED), &[account, &sender])
}

/// The one in which the person hears of a run. For work, that is the thread that it reports to.
pub fn thread_of(conn: &mut Conn, run: &RunId) -> Result<Option<ThreadId>> {
    conn.get("SELECT COALESCE(origin, thread) FROM runs LEFT JOIN work ON run = id WHERE id = $1", &[run])
}

/// Whether a run is not over, or has done anything from `time` on. False if it is gone.
pub fn is_active_since(conn: &mut Conn, run: &RunId, time: Time) -> Result<bool> {
    let sql = "SELECT COUNT(*) FROM runs WHERE id = $1
               AND (transcript IS NULL OR EXISTS (SELECT 1 FROM events WHERE events.run = $1 AND events.time >= $2))";
    conn.one(sql, &[run, &time])
}

pub fn newest_in(conn: &mut Conn, account: &AccountId, thread: &ThreadId) -> Result<Option<RunId>> {
    conn.get("SELECT id FROM runs WHERE account = $1 AND thread = $2 ORDER BY place DESC LIMIT 1", &[account, thread])
}
