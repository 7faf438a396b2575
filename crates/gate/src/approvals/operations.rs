//! The `approval` group.

use murre_base::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::remembered::{self, Span};
use super::{Answer, Approval, ApprovalId, COLUMNS, Kind, get, settle};
use crate::paging::{self, Cursor, Limit};
use crate::{Area, Context, Effect, Operation, Operations, Spec};

pub fn operations() -> Operations<()> {
    Operations::default()
        .with::<List>()
        .with::<Get>()
        .with::<Decide>()
        .with::<remembered::List>()
        .with::<remembered::Revoke>()
}

/// Lists what waits for the person, oldest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
struct Page {
    approvals: Vec<Approval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Cursor>,
}

impl Operation for List {
    const SPEC: Spec = Spec::api("approval/list", Effect::Read, Area::Approvals);
    type Output = Page;

    async fn call(self, _: &(), cx: &Context) -> Result<Page> {
        let after: String = paging::after(&self.cursor, "")?;
        let sql = format!(
            "SELECT {COLUMNS} FROM approvals WHERE account = $1 AND decision IS NULL AND id > $2 ORDER BY id LIMIT $3"
        );
        let mut approvals =
            cx.read(move |conn, account| conn.all::<Approval>(&sql, &[account, &after, &self.limit.rows()])).await?;
        Ok(Page { next: self.limit.cut(&mut approvals, |approval| approval.id.clone()), approvals })
    }
}

/// Shows one approval, decided or not.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Get {
    id: ApprovalId,
}

impl Operation for Get {
    const SPEC: Spec = Spec::api("approval/get", Effect::Read, Area::Approvals);
    type Output = Approval;

    async fn call(self, _: &(), cx: &Context) -> Result<Approval> {
        cx.read(move |conn, account| get(conn, account, &self.id)).await
    }
}

/// Answers an approval.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Decide {
    id: ApprovalId,
    /// For a call, allow or deny. For an unknown outcome, happened, retry or deny.
    decision: Decision,
    /// Remembers an allow for this agent, tool and definition, with any arguments. Not past the stop line.
    remember: Option<Span>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Allow,
    Deny,
    Happened,
    Retry,
}

impl Operation for Decide {
    const SPEC: Spec = Spec::api("approval/decide", Effect::Local, Area::Approvals);
    type Output = Approval;

    async fn call(self, _: &(), cx: &Context) -> Result<Approval> {
        let (gate, approver) = (cx.gate().clone(), cx.bearer()?.label());
        cx.commit(move |tx, account| {
            let approval = get(tx, account, &self.id)?;
            let expired = approval.expires.is_some_and(|expires| expires <= tx.now());
            let closed = |answer| Error::conflict(format!("the approval has already been decided: {answer}"));
            if let Some(answer) = approval.decision.or(expired.then_some(Answer::Expired)) {
                return Err(closed(answer.to_string()));
            }
            let answer = match (approval.kind, self.decision) {
                (_, Decision::Deny) => Answer::Deny,
                (Kind::Call, Decision::Allow) => Answer::Allow,
                (Kind::UnknownOutcome, Decision::Happened) => Answer::Happened,
                (Kind::UnknownOutcome, Decision::Retry) => Answer::Retry,
                (Kind::Call, _) => return Err(Error::invalid("this call has not been made: decide `allow` or `deny`")),
                (Kind::UnknownOutcome, _) => {
                    return Err(Error::invalid("this call may have happened: decide `happened`, `retry` or `deny`"));
                }
            };
            let approval =
                settle(&gate, tx, &self.id, answer, Some(approver))?.ok_or_else(|| closed("just now".into()))?;
            self.remember.map_or(Ok(()), |span| remembered::keep(tx, &approval, span))?;
            Ok(approval)
        })
        .await
    }
}
