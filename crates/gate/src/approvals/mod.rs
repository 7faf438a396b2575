//! Approvals: questions to the person, or to a second one. Each is about one call, is decided once, and is good for one use.

mod card;
mod deciding;
mod operations;
mod plan;
mod question;
mod rows;
mod second;
mod shared;
mod suggestions;

use murre_base::db::{Conn, FromRow, Json, Tx};
use murre_base::jobs::Job;
use murre_base::settings::{Form, Setting};
use murre_base::{AccountId, Error, Result, RunId, ThreadId, Time, define_id};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use card::difference;
pub use card::{Always, Card};
pub(crate) use deciding::widened;
pub use deciding::{Decision, Reply, Span, decide};
pub use murre_policy::Wider;
pub(crate) use operations::operations;
pub use operations::{Decide, DecideAll, Get, List};
pub use plan::ALIAS as PROPOSE;
pub(crate) use question::{Question, ask};
pub use rows::{Content, Note, Row, one_line, wider_for_all};
pub use second::{SecondPerson, open_for, shown_to};
pub(crate) use second::{Yeses, drop_old_notices, release, take_no};
pub(crate) use shared::of_shared_servers;
pub use suggestions::{Suggest, Suggestion};

use crate::audit::{self, Entry, Outcome, Record};
use crate::enclosures::Pins;
use crate::facts::Checked;
use crate::tokens::Bearer;
use crate::{Effect, Facts, Gate, Name, Outsider, Prechecked, Role, Tool, rules};

define_id!(ApprovalId, ApprovalKind, "apr");

pub const EXPIRY: Setting = Setting {
    name: "MURRE_APPROVAL_EXPIRY_SECONDS",
    doc: "How long a call waits for a yes before that counts as a no. An unknown outcome waits for good.",
    form: Form::Number { default: 3 * 24 * 3600, min: 1, max: 365 * 24 * 3600 },
};

/// The kind of job that is queued for a thread when its approval is decided.
pub const THREAD_JOB: &str = "thread";

/// The kind of job that is queued for each new approval, so that the person can be told.
pub const ASKED_JOB: &str = "asked";

/// The kind of job that takes word of another's question to the channel of someone who could answer it.
pub const SECOND_JOB: &str = "second person";

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub id: ApprovalId,
    pub kind: Kind,
    pub tool: String,
    pub arguments: Value,
    /// Why Murre asks.
    pub reason: String,
    pub effect: Effect,
    pub agent: Option<Name>,
    /// Null for a call with no agent, whose caller repeats it after a yes.
    pub run: Option<RunId>,
    pub thread: Option<ThreadId>,
    pub caller: String,
    pub on_behalf_of: Option<Outsider>,
    /// Of the tool's definition.
    pub digest: Option<String>,
    pub created: Time,
    pub expires: Option<Time>,
    pub decision: Option<Answer>,
    pub approver: Option<String>,
    pub decided: Option<Time>,
    /// The call in the person's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<Card>,
    /// The first approval of the same step, if this is a later one. `approval/decide_all` answers them together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked_with: Option<ApprovalId>,
    /// What the person told the model with their no.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Set if only a second person can allow it. The asker can still deny it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub second_person: Option<SecondPerson>,
    /// The account whose call it is, if you are the second person. `run` and `thread` are then null.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked_by: Option<Name>,
    /// The second person who has answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<Name>,
    /// Those that came before a second person was asked.
    #[serde(skip)]
    pub(crate) yeses: Option<Yeses>,
    /// The person's arguments, as the run is to have them.
    #[serde(skip)]
    pub(crate) mended: Option<String>,
}

const COLUMNS: &str = "entry, id, kind, reason, effect, created, expires, decision, approver, decided, \
    card, asked_with, message, mended, second_person, answered_by, yeses";

impl FromRow for Approval {
    fn from_row(row: &mut murre_base::db::Row) -> Result<Self> {
        let Entry { tool, arguments, agent, run, thread, caller, on_behalf_of, digest, .. } = row.json()?;
        let ((id, kind, reason, effect), (created, expires, decision, approver, decided)) = FromRow::from_row(row)?;
        Ok(Self {
            id,
            kind,
            tool,
            arguments,
            reason,
            effect,
            agent,
            run,
            thread,
            caller,
            on_behalf_of,
            digest,
            created,
            expires,
            decision,
            approver,
            decided,
            card: row.json()?,
            asked_with: row.take()?,
            message: row.take()?,
            mended: row.take()?,
            second_person: row.json()?,
            asked_by: None,
            answered_by: row.take()?,
            yeses: row.json()?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Call,
    UnknownOutcome,
}
murre_base::stored_as_word!(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Allow,
    Deny,
    Happened,
    Retry,
    // Nobody answered in time.
    Expired,
    // The person sent a new message instead.
    Declined,
    // Its run was cancelled.
    Withdrawn,
}
murre_base::stored_as_word!(Answer);

const UNKNOWN: &str = "it is not known whether the call took effect, and it was not made again";

impl Approval {
    /// What the model hears of a no.
    pub(crate) fn refusal(&self) -> Error {
        if let Some(denial) = self.denial() {
            let lead = if self.may_have_run() { UNKNOWN } else { "the call was not made" };
            return Error::forbidden(format!("{lead}: {denial}, so do not try it in another way"));
        }
        let cause = match (self.decision, self.kind) {
            (_, Kind::UnknownOutcome) => {
                "it is not known whether the call took effect, and the person chose not to make it again"
            }
            _ if self.may_have_run() => UNKNOWN,
            (Some(Answer::Expired), _) => "the call was not made: nobody approved it in time",
            (Some(Answer::Declined), _) => "the call was not made: the person declined it by sending a new message",
            (Some(Answer::Withdrawn), _) => "the call was not made: its run was cancelled",
            _ => "the call was not made: the person denied it",
        };
        Error::forbidden(match (&self.message, self.decision) {
            (Some(message), _) => format!("{cause}, and says: {message}"),
            (None, Some(Answer::Deny)) => format!("{cause}, so do not try it in another way"),
            (None, _) => cause.into(),
        })
    }

    /// What the asker's record says of a no.
    fn recorded_refusal(&self) -> Error {
        match (self.denial(), &self.message) {
            (Some(denial), Some(message)) => Error::forbidden(format!("{denial}, and says: {message}")),
            _ => self.refusal(),
        }
    }

    fn check_open(&self, now: Time) -> Result<()> {
        let is_expired = self.expires.is_some_and(|expires| expires <= now);
        match self.decision.or(is_expired.then_some(Answer::Expired)) {
            Some(answer) => Err(Error::conflict(format!("the approval has already been decided: {answer}"))),
            None => Ok(()),
        }
    }

    /// Which of the person's answers may be given from a channel.
    pub fn is_for_channels(&self) -> bool {
        self.kind == Kind::Call
            && self.second_person.is_none()
            && crate::ChannelAction::Decide(self.effect).is_allowed()
    }
}

/// What an answer to an agent's call makes its rules from.
#[derive(Serialize, Deserialize)]
struct Grounds {
    facts: Facts,
    plan: Vec<plan::Step>,
}

fn fingerprint(gate: &Gate, tool: &str, tool_hash: &str, arguments: &Value) -> String {
    gate.key.sign(&["call", tool, tool_hash, &canonical(arguments)])
}

/// JSON with sorted keys. RFC 8785 would round large integers, and so take one order's number for its neighbour's.
pub(crate) fn canonical(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}

/// Whether another run of an outside caller's thread waits for a yes to this call, in whatever words.
pub(crate) fn waits_already(conn: &mut Conn, call: &Checked) -> Result<bool> {
    let Some(acting) = call.asker.acting().filter(|acting| acting.outsider.is_some()) else { return Ok(false) };
    let without_texts = |arguments: &Value| {
        let fields = arguments.as_object().into_iter().flatten();
        fields
            .filter(|(name, _)| call.tool.roles().of(name) != Role::Text)
            .map(|(name, it)| (name, it.clone()))
            .collect::<Value>()
    };
    let sql = "SELECT entry FROM approvals WHERE thread = $1 AND seal = $2 AND decision IS NULL";
    let open: Vec<Json<Entry>> = conn.all(sql, &[&acting.thread, &call.tool.hash])?;
    let mut others =
        open.iter().filter(|Json(entry)| entry.tool == call.tool.name && entry.run.as_ref() != Some(&acting.run));
    Ok(others.any(|Json(entry)| without_texts(&entry.arguments) == without_texts(call.arguments)))
}

pub fn asked_in(job: &Job) -> (AccountId, ApprovalId) {
    let (account, approval) = job.subject.split_once(' ').unwrap_or_default();
    (account.into(), approval.into())
}

pub fn get(conn: &mut Conn, account: &AccountId, id: &ApprovalId) -> Result<Approval> {
    let found = conn.get(&format!("SELECT {COLUMNS} FROM approvals WHERE id = $2 AND account = $1"), &[account, id])?;
    found.ok_or_else(|| Error::missing("approval", id))
}

/// The undecided ones of a step, in order, from any one of them.
pub fn open_with(conn: &mut Conn, account: &AccountId, id: &ApprovalId) -> Result<Vec<Approval>> {
    let first = get(conn, account, id)?.asked_with.unwrap_or(id.clone());
    let sql = format!(
        "SELECT {COLUMNS} FROM approvals WHERE (id = $2 OR asked_with = $2) AND account = $1 AND decision IS NULL ORDER BY id"
    );
    conn.all(&sql, &[account, &first])
}

/// What was answered when the outcome of this call was unknown. The audit record itself has only what Murre saw.
pub fn answer_about(conn: &mut Conn, account: &AccountId, call: &Record) -> Result<Option<Answer>> {
    if call.outcome != Some(Outcome::Unknown) {
        return Ok(None);
    }
    let sql =
        "SELECT decision FROM approvals WHERE thread = $2 AND record = $3 AND account = $1 AND decision IS NOT NULL";
    conn.get(sql, &[account, &call.thread, &call.id])
}

/// An unused yes to this token for this call, or a second person's no that it has not heard.
pub(crate) fn given_to(
    gate: &Gate,
    conn: &mut Conn,
    bearer: &Bearer,
    (tool, is_overseen): (&Tool, bool),
    (given, prechecked): (&Value, &Prechecked),
) -> Result<Option<Approval>> {
    let may_stop = tool.effect == Effect::Irreversible || (tool.effect == Effect::Write && tool.is_built_in());
    if !may_stop && !is_overseen && tool.terms().is_none_or(|terms| terms.daily.is_none()) {
        return Ok(None);
    }
    // The yes was to the arguments as they are sent.
    let arguments = &mut given.clone();
    if tool.prepare(arguments, None, prechecked).is_err() {
        return Ok(None);
    }
    let sql = format!(
        "SELECT {COLUMNS} FROM approvals
         WHERE token = $1 AND expires > $2 AND fingerprint = $3 AND spent = 0
         AND (decision = 'allow' OR (decision = 'deny' AND answered_by IS NOT NULL)) LIMIT 1"
    );
    conn.get(&sql, &[&bearer.token, &conn.now(), &fingerprint(gate, &tool.name, &tool.hash, arguments)])
}

/// Uses a yes up. False if it was for other arguments or another definition, or has been used.
pub(crate) fn spend(
    gate: &Gate,
    tx: &mut Tx,
    approval: &Approval,
    tool: &Tool,
    (arguments, pins): (&Value, &Pins),
) -> Result<bool> {
    let sql = "UPDATE approvals SET spent = 1 WHERE id = $1 AND fingerprint = $2 AND spent = 0
               RETURNING COALESCE(pins, '{}')";
    let spent = tx.get::<Json<Pins>>(sql, &[&approval.id, &fingerprint(gate, &tool.name, &tool.hash, arguments)])?;
    // A yes to a file that has changed since is used up, and the person is asked again.
    Ok(spent.is_some_and(|Json(shown)| shown.allows_all(pins)))
}

/// Answers an approval, puts a no on record, and wakes its thread. None if it had been answered.
pub fn settle(
    gate: &Gate,
    tx: &mut Tx,
    id: &ApprovalId,
    answer: Answer,
    approver: Option<String>,
) -> Result<Option<Approval>> {
    let sql = format!(
        "UPDATE approvals SET decision = $2, approver = $3, decided = $4 WHERE id = $1 AND decision IS NULL
         RETURNING entry, {COLUMNS}"
    );
    let now = tx.now();
    let settled = tx.get::<(Json<Entry>, Approval)>(&sql, &[id, &answer, &approver, &now])?;
    let Some((Json(entry), approval)) = settled else { return Ok(None) };
    if let Some(thread) = &entry.thread {
        gate.jobs.queue(tx, &entry.account, Job { kind: THREAD_JOB.into(), subject: thread.to_string() })?;
    }
    if approval.kind == Kind::Call && answer != Answer::Allow {
        audit::refuse(&gate.key, tx, &Entry { approver, ..entry }, None, &approval.recorded_refusal())?;
    }
    Ok(Some(approval))
}

pub(crate) async fn expire(gate: &Gate) -> Result<()> {
    let sql = "SELECT id FROM approvals WHERE decision IS NULL AND expires <= $1 LIMIT 1000";
    let due: Vec<ApprovalId> = gate.db.read(move |conn| conn.all(sql, &[&conn.now()])).await?;
    let settling = due.into_iter().map(|id| {
        let settler = gate.clone();
        gate.db.write(move |tx| settle(&settler, tx, &id, Answer::Expired, None))
    });
    futures_util::future::try_join_all(settling).await.map(drop)
}

/// Forgets the questions and answers of a thread that is being deleted.
pub fn erase_thread(tx: &mut Tx, thread: &ThreadId) -> Result<()> {
    tx.execute("DELETE FROM approvals WHERE thread = $1", &[thread])?;
    rules::erase_thread(tx, thread)
}

/// Those of calls with no agent. A run's go with its thread.
pub(crate) fn drop_decided(tx: &mut Tx, before: Time) -> Result<()> {
    let sql = "DELETE FROM approvals WHERE thread IS NULL AND decided < $1 AND (spent = 1 OR expires < $2)";
    tx.execute(sql, &[&before, &tx.now()]).map(drop)
}

/// Takes back each yes to a direct call that is still unused, and adds a warning to every open question.
pub(crate) fn reopen_after_restore(tx: &mut Tx, now: Time) -> Result<()> {
    const WARNING: &str = "; this question is back from a backup, so the call may have been made since";

    let sql = "UPDATE approvals SET decision = NULL, approver = NULL, decided = NULL, answered_by = NULL
               WHERE token IS NOT NULL AND decision = 'allow' AND spent = 0 AND expires > $1";
    tx.execute(sql, &[&now])?;
    let sql = "UPDATE approvals SET reason = REPLACE(reason, $1, '') || $1 WHERE decision IS NULL";
    tx.execute(sql, &[&WARNING]).map(drop)
}
