//! A yes that is remembered: for one agent, tool and definition, with any arguments.

use murre_base::db::{Conn, Tx};
use murre_base::{AccountId, Error, Result, ThreadId, Time, define_id};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Approval, Kind};
use crate::paging::{self, Cursor, Limit};
use crate::{Acting, Area, Context, Effect, Name, Operation, Spec, Tool};

define_id!(RememberedId, RememberedKind, "rem");

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Span {
    Thread,
    Always,
}

pub(super) fn keep(tx: &mut Tx, approval: &Approval, span: Span) -> Result<()> {
    let fault = if approval.kind != Kind::Call || approval.decision != Some(Answer::Allow) {
        Some("only an `allow` can be remembered")
    } else if approval.effect == Effect::Irreversible {
        Some("a call past the stop line asks every time, so this cannot be remembered")
    } else if approval.agent.is_none() {
        Some("an answer is remembered for an agent, and this call has none")
    } else if approval.on_behalf_of.is_some() && span == Span::Thread {
        Some("an outside caller's thread gets no remembered answers")
    } else {
        None
    };
    if let Some(fault) = fault {
        return Err(Error::invalid(fault).hint("decide again without `remember`"));
    }
    let thread = approval.thread.as_ref().filter(|_| span == Span::Thread).map_or("", ThreadId::as_str);
    tx.execute(
        "INSERT INTO remembered SELECT $2, account, $3, $4, seal, $5, approver, decided FROM approvals WHERE id = $1
         ON CONFLICT DO NOTHING",
        &[&approval.id, &RememberedId::generate(), &approval.agent, &approval.tool, &thread],
    )
    .map(drop)
}

/// Who said the yes that covers this call, if one is remembered.
pub(crate) fn approver(conn: &mut Conn, acting: &Acting, tool: &Tool) -> Result<Option<String>> {
    conn.get(
        "SELECT approver FROM remembered
         WHERE account = $1 AND agent = $2 AND tool = $3 AND seal = $4 AND thread IN ('', $5) LIMIT 1",
        &[&acting.account, &acting.agent, &tool.name, &tool.seal, &acting.thread],
    )
}

pub fn any_for(conn: &mut Conn, account: &AccountId, agent: &Name) -> Result<bool> {
    let sql = "SELECT id FROM remembered WHERE account = $1 AND agent = $2 LIMIT 1";
    Ok(conn.get::<RememberedId>(sql, &[account, agent])?.is_some())
}

pub fn forget_agent(tx: &mut Tx, account: &AccountId, agent: &Name) -> Result<()> {
    tx.execute("DELETE FROM remembered WHERE account = $1 AND agent = $2", &[account, agent]).map(drop)
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Remembered {
    id: RememberedId,
    agent: Name,
    tool: String,
    /// Null if it holds in every thread.
    thread: Option<ThreadId>,
    approver: String,
    created: Time,
}

const COLUMNS: &str = "id, agent, tool, NULLIF(thread, ''), approver, created";

impl murre_base::db::FromRow for Remembered {
    fn from_row(row: &mut murre_base::db::Row) -> Result<Self> {
        let (id, agent, tool, thread, approver, created) = murre_base::db::FromRow::from_row(row)?;
        Ok(Self { id, agent, tool, thread, approver, created })
    }
}

/// Lists the remembered answers, newest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Page {
    remembered: Vec<Remembered>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Cursor>,
}

impl Operation for List {
    const SPEC: Spec = Spec::api("approval/remembered", Effect::Read, Area::Approvals);
    type Output = Page;

    async fn call(self, _: &(), cx: &Context) -> Result<Page> {
        let after: String = paging::after(&self.cursor, paging::NEWEST)?;
        let sql = format!("SELECT {COLUMNS} FROM remembered WHERE account = $1 AND id < $2 ORDER BY id DESC LIMIT $3");
        let mut remembered =
            cx.read(move |conn, account| conn.all::<Remembered>(&sql, &[account, &after, &self.limit.rows()])).await?;
        Ok(Page { next: self.limit.cut(&mut remembered, |answer| answer.id.clone()), remembered })
    }
}

/// Revokes a remembered answer, so that its tool asks again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Revoke {
    /// From `approval/remembered`.
    id: RememberedId,
}

impl Operation for Revoke {
    const SPEC: Spec = Spec::api("approval/revoke", Effect::Local, Area::Approvals);
    type Output = Remembered;

    async fn call(self, _: &(), cx: &Context) -> Result<Remembered> {
        cx.commit(move |tx, account| {
            let sql = format!("DELETE FROM remembered WHERE account = $1 AND id = $2 RETURNING {COLUMNS}");
            tx.get(&sql, &[account, &self.id])?.ok_or_else(|| Error::missing("remembered answer", &self.id))
        })
        .await
    }
}
