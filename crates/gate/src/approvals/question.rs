//! Putting a question: to the asker, or to a second person.

use murre_base::db::{Conn, Json, Tx};
use murre_base::jobs::Job;
use murre_base::text::quote;
use murre_base::{Error, Result};
use murre_policy::{Verdict, Why};

use super::{ASKED_JOB, ApprovalId, Card, EXPIRY, Grounds, Kind, SecondPerson, Yeses, fingerprint, plan, second};
use crate::audit::{Entry, RecordId};
use crate::enclosures::Pins;
use crate::facts::{Checked, Judgement};
use crate::permit::Asker;
use crate::{Effect, Gate, Hazard, accounts};

/// Limit: Approvals that one token's direct calls wait for.
const PENDING_FOR_A_TOKEN: usize = 100;

pub(crate) struct Question {
    kind: Kind,
    entry: Entry,
    effect: Effect,
    tool_hash: String,
    fingerprint: String,
    reason: String,
    card: Option<Card>,
    grounds: Option<Grounds>,
    /// Set if it is not for the asker.
    second_person: Option<SecondPerson>,
    yeses: Option<Yeses>,
    /// Of the call whose outcome is unknown.
    record: Option<RecordId>,
}

impl Question {
    /// An error that is not internal refuses the call.
    pub fn call(gate: &Gate, conn: &mut Conn, call: &Checked, judgement: &Judgement, entry: Entry) -> Result<Self> {
        let mut reason = match &judgement.verdict {
            Verdict::Asks(why, None) => why.to_string(),
            Verdict::Asks(why, Some(miss)) => format!("{why}, and {miss}"),
            _ => return Err(Error::internal("a call that does not ask was put to the person")),
        };
        let account = call.asker.account();
        second::check_answerable(conn, account, &judgement.facts.second_persons)?;
        let mut card = Card::of(conn, call, judgement)?;
        let mut grounds = None;
        let mut second_person = None;
        let caution = card.caution.take().map(|caution| format!("{caution}, which is past the stop line"));
        if let Verdict::Asks(Why::SecondPerson(group), _) = &judgement.verdict {
            let asker = accounts::find(conn, account.as_str())?.name;
            second_person = Some(SecondPerson { group: group.clone(), asker });
            card.always = None;
            reason.extend(caution.map(|caution| format!("; {caution}")));
        } else {
            reason = caution.unwrap_or(reason);
            let next = judgement.facts.second_persons.first();
            reason.extend(
                next.map(|group| format!("; after that, someone else in the group {} must say yes", quote(group))),
            );
        }
        if let Asker::Agent(acting) = call.asker {
            if acting.was_restored {
                reason += "; this run is back from a backup, so the call may have been made since";
            }
            let mut plan = Vec::new();
            if judgement.facts.hazard == Some(Hazard::Proposes) {
                plan = plan::draft(gate, conn, acting, call.arguments, &mut card)?;
            }
            grounds = second_person.is_none().then(|| Grounds { facts: judgement.facts.clone(), plan });
        }
        let effect = judgement.facts.effect;
        let tool_hash = call.tool.hash.clone();
        let fingerprint = fingerprint(gate, &call.tool.name, &tool_hash, call.arguments);
        Ok(Self {
            kind: Kind::Call,
            entry,
            effect,
            tool_hash,
            fingerprint,
            reason,
            card: Some(card),
            grounds,
            second_person,
            yeses: None,
            record: None,
        })
    }

    /// A question to a second person takes along what has been said to the call so far.
    pub fn after(mut self, yeses: Yeses) -> Self {
        if self.second_person.is_some() {
            if yeses.is_retry {
                self.reason += "; it was made once already, and it is not known whether that took effect";
            }
            self.yeses = Some(yeses);
        }
        self
    }

    pub fn unknown_outcome(
        gate: &Gate,
        (record, entry): (&RecordId, Entry),
        tool_hash: &str,
        effect: Effect,
        cause: &str,
    ) -> Self {
        let fingerprint = fingerprint(gate, &entry.tool, tool_hash, &entry.arguments);
        let reason = format!("it is not known whether the call took effect: {cause}");
        Self {
            kind: Kind::UnknownOutcome,
            entry,
            effect,
            tool_hash: tool_hash.into(),
            fingerprint,
            reason,
            card: None,
            grounds: None,
            second_person: None,
            yeses: None,
            record: Some(record.clone()),
        }
    }
}

/// One that is asked along with a `first` is told of with that.
pub(crate) fn ask(
    gate: &Gate,
    tx: &mut Tx,
    asker: Asker,
    question: Question,
    first: Option<&ApprovalId>,
) -> Result<ApprovalId> {
    let Question { kind, entry, effect, tool_hash, fingerprint, reason, card, grounds, second_person, yeses, record } =
        question;
    let group = second_person.as_ref().map(|second| second.group.as_str());
    let first = first.filter(|_| group.is_none());
    let token = if let Asker::Bearer(bearer) = asker { Some(&bearer.token) } else { None };
    if let Some(token) = token {
        let sql = "SELECT id, fingerprint FROM approvals WHERE token = $1 AND expires > $2 AND decision IS NULL";
        let now = tx.now();
        let pending: Vec<(ApprovalId, String)> = tx.all(sql, &[token, &now])?;
        if let Some((same, _)) = pending.iter().find(|(_, other)| *other == fingerprint) {
            return Ok(same.clone());
        } else if pending.len() >= PENDING_FOR_A_TOKEN {
            let message = format!("{PENDING_FOR_A_TOKEN} calls of this token already wait for the person");
            return Err(Error::new(murre_base::Kind::RateLimited, message).retry_after(60));
        }
    }
    let id = ApprovalId::generate();
    let now = tx.now();
    let expires = (kind == Kind::Call).then(|| now + gate.settings.seconds(&EXPIRY));
    let card = card.map(Json);
    let grounds = grounds.map(Json);
    let tool = gate.tool(tx, &entry.account, &entry.tool)?;
    let pins = tool.map(|tool| Pins::of_arguments(tx, &entry.account, &tool, &entry.arguments)).transpose()?;
    let pins = pins.filter(|pins| !pins.is_empty()).map(Json);
    tx.execute(
        "INSERT INTO approvals (id, account, kind, thread, token, entry, effect, seal, fingerprint, reason, created,
             expires, asked_with, card, grounds, pins, second_group, second_person, yeses, record)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)",
        &[
            &id,
            &entry.account,
            &kind,
            &entry.thread,
            &token,
            &Json(&entry),
            &effect,
            &tool_hash,
            &fingerprint,
            &reason,
            &now,
            &expires,
            &first,
            &card,
            &grounds,
            &pins,
            &group,
            &second_person.as_ref().map(Json),
            &yeses.map(Json),
            &record,
        ],
    )?;
    if let Some(group) = group {
        second::tell_group(gate, tx, &entry.account, group, &id)?;
    } else if first.is_none() {
        let job = Job { kind: ASKED_JOB.into(), subject: format!("{} {id}", entry.account) };
        gate.jobs.queue(tx, &entry.account, job)?;
    }
    Ok(id)
}
