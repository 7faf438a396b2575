//! The audit record: every tool call, change and refusal.
//!
//! A row is signed as it is written, and its outcome when that is known. `chain` links whole rows together later.

mod chain;
mod days;
mod of_agents;
mod operations;
mod retention;
mod shared;

pub(crate) use retention::{KEEP, drop_old};
pub(crate) use shared::{SharedFilter, of_shared_servers};

use std::time::Duration;

use murre_base::db::{Conn, FromRow, Row, Tx};
use murre_base::secrets::Key;
use murre_base::text::shorten;
use murre_base::{AccountId, Error, Kind, Result, RunId, ThreadId, Time, define_id};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use chain::begin as begin_chain;
pub use chain::renew as renew_chains;
pub use of_agents::of_agents;
pub(crate) use operations::operations;
pub use operations::{Count, Export, List, Page, Verdict, Verify};

use crate::{Gate, Name, Outsider, Tool};

define_id!(RecordId, RecordKind, "rec");

/// Of a refused call's arguments, which may be anything that anyone sent.
const REFUSED_CHARS: usize = 8000;

#[derive(Serialize, JsonSchema)]
pub struct Record {
    pub id: RecordId,
    pub time: Time,
    /// As `group/verb`.
    pub tool: String,
    /// Null once its thread is erased.
    pub arguments: Value,
    pub decision: Decision,
    /// Null while the call is under way.
    pub outcome: Option<Outcome>,
    pub duration_ms: Option<u64>,
    /// Why it was refused, or the rule or the reason that let it through.
    pub reason: Option<String>,
    pub approver: Option<String>,
    /// The token that made the call or sent the run's message.
    pub caller: String,
    /// The thread's outside `caller`.
    pub on_behalf_of: Option<Outsider>,
    pub agent: Option<Name>,
    pub run: Option<RunId>,
    pub thread: Option<ThreadId>,
    /// Of the tool's definition.
    pub digest: Option<String>,
    /// Its place in the chain, once sealed.
    pub seq: Option<u64>,
}

const COLUMNS: &str = "id, time, tool, arguments, decision, outcome, duration_ms, reason, approver, caller, \
    on_behalf_of, agent, run, thread, digest, seq";

impl FromRow for Record {
    fn from_row(row: &mut Row) -> Result<Self> {
        let id = row.take()?;
        let time = row.take()?;
        let tool = row.take()?;
        let arguments = row.json()?;
        let (decision, outcome, duration_ms, reason, approver, caller) = FromRow::from_row(row)?;
        let on_behalf_of = row.json()?;
        let (agent, run, thread, digest, seq) = FromRow::from_row(row)?;
        Ok(Self {
            id,
            time,
            tool,
            arguments,
            decision,
            outcome,
            duration_ms,
            reason,
            approver,
            caller,
            on_behalf_of,
            agent,
            run,
            thread,
            digest,
            seq,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allowed,
    Denied,
}
murre_base::stored_as_word!(Decision);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    Failed,
    Unknown,
    Refused,
}
murre_base::stored_as_word!(Outcome);

impl Outcome {
    pub(crate) fn of(tool: &Tool, result: &Result<Value>) -> Self {
        match result {
            Ok(result) if !tool.failed(result) => Outcome::Ok,
            Err(error) if error.kind == Kind::OutcomeUnknown => Outcome::Unknown,
            _ => Outcome::Failed,
        }
    }
}

/// What is known of a call before it is decided.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub account: AccountId,
    pub caller: String,
    pub on_behalf_of: Option<Outsider>,
    pub agent: Option<Name>,
    pub run: Option<RunId>,
    pub thread: Option<ThreadId>,
    pub tool: String,
    pub digest: Option<String>,
    pub arguments: Value,
    pub approver: Option<String>,
    /// The tool is a shared server's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_shared: bool,
    /// What lets it through, once that is decided.
    #[serde(skip)]
    pub ground: Option<String>,
}

impl Entry {
    pub fn because(self, ground: impl ToString) -> Self {
        Self { ground: Some(ground.to_string()), ..self }
    }

    pub fn bare(account: AccountId, caller: String, tool: &str, arguments: Value) -> Self {
        let (on_behalf_of, agent, run, thread, digest, approver, ground) = Default::default();
        Self {
            account,
            caller,
            on_behalf_of,
            agent,
            run,
            thread,
            tool: tool.into(),
            digest,
            arguments,
            approver,
            is_shared: false,
            ground,
        }
    }
}

/// Records the intent to make a call.
pub(crate) fn open(key: &Key, tx: &mut Tx, entry: &Entry) -> Result<RecordId> {
    write(key, tx, entry, None, None, None)
}

/// Fails unless the intent is still open, and keeps it so until the transaction ends.
pub(crate) fn hold_open(tx: &mut Tx, account: &AccountId, id: &RecordId) -> Result<()> {
    let sql = "SELECT id FROM audit WHERE account = $1 AND id = $2 AND outcome IS NULL FOR SHARE";
    let open = tx.get::<RecordId>(sql, &[account, id])?;
    open.map(drop).ok_or_else(|| Error::conflict("the call's run has gone on without it"))
}

/// True if the call failed or was refused, and that was not on record already.
pub(crate) fn close(
    key: &Key,
    tx: &mut Tx,
    account: &AccountId,
    id: &RecordId,
    outcome: Outcome,
    took: Option<Duration>,
) -> Result<bool> {
    let word = outcome.to_string();
    let ms = took.map(|took| took.as_millis() as i64);
    let tag = chain::outcome_tag(key, id.as_str(), &word, ms);
    let sql = "UPDATE audit SET outcome = $3, duration_ms = $4, outcome_tag = $5
               WHERE account = $1 AND id = $2 AND outcome IS NULL";
    match outcome {
        Outcome::Failed | Outcome::Refused => Ok(tx.execute(sql, &[account, id, &word, &ms, &tag])? > 0),
        Outcome::Ok | Outcome::Unknown => tx.send(sql, &[account, id, &word, &ms, &tag]).map(|()| false),
    }
}

/// Records a call that is already over.
pub fn report(
    key: &Key,
    tx: &mut Tx,
    entry: &Entry,
    thread: Option<&ThreadId>,
    outcome: Outcome,
    took: Duration,
) -> Result<()> {
    write(key, tx, entry, thread, Some((outcome, Some(took.as_millis() as i64))), None).map(drop)
}

pub fn refuse(key: &Key, tx: &mut Tx, entry: &Entry, thread: Option<&ThreadId>, error: &Error) -> Result<()> {
    write(key, tx, entry, thread, Some((Outcome::Refused, None)), Some(&error.message)).map(drop)
}

fn write(
    key: &Key,
    tx: &mut Tx,
    entry: &Entry,
    thread: Option<&ThreadId>,
    end: Option<(Outcome, Option<i64>)>,
    refusal: Option<&str>,
) -> Result<RecordId> {
    let id = RecordId::generate();
    let mut arguments = entry.arguments.to_string();
    if refusal.is_some() && arguments.chars().count() > REFUSED_CHARS {
        arguments = serde_json::to_string(&shorten(&arguments, REFUSED_CHARS))?;
    }
    let on_behalf_of = entry.on_behalf_of.as_ref().map(serde_json::to_string).transpose()?;
    let reason = refusal.or(entry.ground.as_deref());
    let content_tag = chain::content_tag(key, id.as_str(), [Some(&arguments), on_behalf_of.as_deref(), reason]);
    let tool = shorten(&entry.tool, 300);
    let time = tx.now();
    let decision = if refusal.is_some() { Decision::Denied } else { Decision::Allowed }.to_string();
    let agent = entry.agent.as_deref();
    let run = entry.run.as_ref().map(RunId::as_str);
    let thread = thread.or(entry.thread.as_ref()).map(ThreadId::as_str);
    let digest = entry.digest.as_deref();
    let approver = entry.approver.as_deref();
    let facts = [Some(entry.caller.as_str()), agent, run, thread, Some(&tool), digest, Some(&decision), approver];
    let tag = chain::tag(key, &entry.account, id.as_str(), time, facts, &content_tag);
    let outcome = end.map(|(outcome, _)| outcome.to_string());
    let ms = end.and_then(|(_, ms)| ms);
    let outcome_tag = outcome.as_ref().map(|outcome| chain::outcome_tag(key, id.as_str(), outcome, ms));
    tx.send(
        "INSERT INTO audit (account, id, time, caller, agent, run, thread, tool, digest, decision, approver,
             arguments, on_behalf_of, reason, content_tag, tag, outcome, duration_ms, outcome_tag, is_shared)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)",
        &[
            &entry.account,
            &id,
            &time,
            &entry.caller,
            &agent,
            &run,
            &thread,
            &tool.as_ref(),
            &digest,
            &decision,
            &approver,
            &arguments,
            &on_behalf_of,
            &reason,
            &content_tag,
            &tag,
            &outcome,
            &ms,
            &outcome_tag,
            &entry.is_shared,
        ],
    )?;
    Ok(id)
}

/// What was recorded when a call was admitted.
pub(crate) fn get(conn: &mut Conn, account: &AccountId, id: &RecordId) -> Result<Entry> {
    let (is_shared, Record { caller, on_behalf_of, agent, run, thread, tool, digest, arguments, .. }) =
        conn.one(&format!("SELECT is_shared, {COLUMNS} FROM audit WHERE account = $1 AND id = $2"), &[account, id])?;
    Ok(Entry {
        account: account.clone(),
        caller,
        on_behalf_of,
        agent,
        run,
        thread,
        tool,
        digest,
        arguments,
        approver: None,
        is_shared,
        ground: None,
    })
}

/// Whose yes let a call through, if it took one.
pub(crate) fn approver_of(conn: &mut Conn, account: &AccountId, id: &RecordId) -> Result<Option<String>> {
    conn.one("SELECT approver FROM audit WHERE account = $1 AND id = $2", &[account, id])
}

/// The calls of one run, in order.
pub fn of_run(conn: &mut Conn, account: &AccountId, run: &RunId) -> Result<Vec<Record>> {
    conn.all(&format!("SELECT {COLUMNS} FROM audit WHERE run = $2 AND account = $1 ORDER BY id"), &[account, run])
}

/// Erases what was said in a thread. That each call was made, by whom and with what outcome stays.
pub fn erase_thread(key: &Key, tx: &mut Tx, account: &AccountId, thread: &ThreadId) -> Result<()> {
    for id in tx.all::<RecordId>("SELECT id FROM audit WHERE thread = $2 AND account = $1", &[account, thread])? {
        tx.execute(
            "UPDATE audit SET arguments = NULL, on_behalf_of = NULL, reason = NULL, erased = $3
             WHERE account = $1 AND id = $2",
            &[account, &id, &chain::erasure_tag(key, id.as_str())],
        )?;
    }
    Ok(())
}

/// A run closes its own records when it is taken up again. A direct call has nobody to do so.
pub(crate) async fn close_abandoned(gate: &Gate, age: Duration) -> Result<()> {
    let key = gate.key.clone();
    let sql = "SELECT account, id FROM audit WHERE seq IS NULL AND outcome IS NULL AND run IS NULL AND time <= $1";
    let closed = gate.db.write(move |tx| {
        let now = tx.now();
        let abandoned: Vec<(AccountId, RecordId)> = tx.all(sql, &[&(now - age)])?;
        abandoned.iter().try_for_each(|(account, id)| close(&key, tx, account, id, Outcome::Unknown, None).map(drop))
    });
    closed.await
}
