//! The `audit` group.

use std::collections::BTreeMap;
use std::time::Duration;

use murre_base::db::Param;
use murre_base::{Error, Result, RunId, ThreadId, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::chain::{self, Fault, Head};
use super::{COLUMNS, Decision, Record, RecordId};
use crate::paging::{self, Cursor, Limit};
use crate::{Area, Context, Effect, Operation, Operations, Spec};

pub fn operations() -> Operations<()> {
    Operations::default().with::<List>().with::<Count>().with::<Export>().with::<GetHead>().with::<Verify>()
}

/// Lists tool calls, changes and refusals, newest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    run: Option<RunId>,
    thread: Option<ThreadId>,
    agent: Option<String>,
    /// As `group/verb`, or a whole `group`.
    tool: Option<String>,
    /// A part of the tool's name, in any case.
    tool_has: Option<String>,
    decision: Option<Decision>,
    /// From this time on, such as 2026-03-01T00:00:00Z.
    since: Option<Time>,
    /// Before this time.
    until: Option<Time>,
    #[serde(default, skip_serializing_if = "Limit::is_unset")]
    limit: Limit<1000>,
    cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
pub struct Page {
    pub records: Vec<Record>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Cursor>,
}

impl Operation for List {
    const SPEC: Spec = Spec::api("audit/list", Effect::Read, Area::Account);
    type Output = Page;

    async fn call(self, _: &(), cx: &Context) -> Result<Page> {
        let before = paging::after(&self.cursor, paging::NEWEST)?;
        self.page(cx, (String::new(), before), "DESC").await
    }
}

/// A record's id holds its time too, but from an earlier look at the clock. So ids narrow a search, and times decide it.
const ID_SKEW: Duration = Duration::from_secs(3600);

impl List {
    /// Of the records whose ids lie between these two.
    async fn page(self, cx: &Context, (after, before): (String, String), order: &'static str) -> Result<Page> {
        let now = cx.gate().now();
        let first_id = |time: Time| RecordId::first_at(time).to_string();
        let after = self.since.map(|since| first_id(since.min(now) - ID_SKEW)).into_iter().fold(after, Ord::max);
        let before = self
            .until
            .filter(|until| *until < now)
            .map(|until| first_id(until + ID_SKEW))
            .into_iter()
            .fold(before, Ord::min);
        cx.read(move |conn, account| {
            let rows = self.limit.rows();
            // `group0` is the first text that sorts after every `group/…`.
            let group = self.tool.as_ref().filter(|tool| !tool.contains('/'));
            let tool = self.tool.as_ref().filter(|_| group.is_none());
            let from = group.map(|g| format!("{g}/"));
            let to = group.map(|g| format!("{g}0"));
            let filters: [(&str, Option<&dyn Param>); 8] = [
                ("run =", self.run.as_ref().map(|it| it as _)),
                ("thread =", self.thread.as_ref().map(|it| it as _)),
                ("agent =", self.agent.as_ref().map(|it| it as _)),
                ("tool =", tool.map(|it| it as _)),
                ("tool >=", from.as_ref().map(|it| it as _)),
                ("tool <", to.as_ref().map(|it| it as _)),
                ("time >=", self.since.as_ref().map(|it| it as _)),
                ("time <", self.until.as_ref().map(|it| it as _)),
            ];
            let mut sql = format!("SELECT {COLUMNS} FROM audit WHERE account = $1 AND id > $2 AND id < $4");
            let mut params: Vec<&dyn Param> = vec![account, &after, &rows, &before];
            for (test, value) in filters.into_iter().filter_map(|(test, value)| Some((test, value?))) {
                params.push(value);
                sql += &format!(" AND {test} ${}", params.len());
            }
            // Spelt out, so that the index of refusals serves.
            sql.extend(self.decision.map(|decision| format!(" AND decision = '{decision}'")));
            let part = self.tool_has.as_ref().map(|part| part.trim().to_lowercase()).filter(|part| !part.is_empty());
            if let Some(part) = &part {
                params.push(part);
                sql += &format!(" AND REPLACE(LOWER(tool), ${}, '') <> LOWER(tool)", params.len());
            }
            let mut records: Vec<Record> = conn.all(&format!("{sql} ORDER BY id {order} LIMIT $3"), &params)?;
            Ok(Page { next: self.limit.cut(&mut records, |record| record.id.clone()), records })
        })
        .await
    }
}

/// Counts the tool calls that were made on each day (UTC), by agents or straight to a server.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Count {
    /// How far back: 30 unless given, 366 at most.
    pub days: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Counted {
    pub days: Vec<Day>,
}

#[derive(Serialize, JsonSchema)]
pub struct Day {
    pub day: String,
    pub calls: u64,
}

impl Operation for Count {
    const SPEC: Spec = Spec::api("audit/count", Effect::Read, Area::Account);
    type Output = Counted;

    async fn call(self, _: &(), cx: &Context) -> Result<Counted> {
        let days = Some(self.days.unwrap_or(30)).filter(|days| (1..=366).contains(days));
        let days = days.ok_or_else(|| Error::invalid("`days` is a number from 1 to 366"))?;
        let first = cx.gate().now() - Duration::from_secs(86_400) * days;
        let rows = cx.read(move |conn, account| super::days::since(conn, account, first)).await?;
        let mut days = BTreeMap::<String, u64>::new();
        for (time, tool, all, by_agents) in rows {
            *days.entry(time.day()).or_default() +=
                if cx.gate().0.catalogue.get(&tool).is_some() { by_agents } else { all };
        }
        Ok(Counted { days: days.into_iter().map(|(day, calls)| Day { day, calls }).collect() })
    }
}

/// Exports records as JSON Lines, oldest first. The CLI follows every page and prints the lines.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Export(List);

#[derive(Serialize, JsonSchema)]
pub struct Lines {
    lines: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Cursor>,
}

impl Operation for Export {
    const SPEC: Spec = Spec::api("audit/export", Effect::Read, Area::Account);
    type Output = Lines;

    async fn call(self, _: &(), cx: &Context) -> Result<Lines> {
        let after = paging::after(&self.0.cursor, "")?;
        let Page { records, next } = self.0.page(cx, (after, paging::NEWEST.into()), "ASC").await?;
        let lines = records.iter().map(|record| Ok(serde_json::to_string(record)? + "\n")).collect::<Result<_>>()?;
        Ok(Lines { lines, next })
    }
}

/// Gives the end of the chain. Keep it elsewhere:
/// given to `audit/verify`, it shows if the chain was cut or rolled back.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GetHead {}

#[derive(Serialize, JsonSchema)]
pub struct End {
    pub head: Head,
    pub records: u64,
}

impl Operation for GetHead {
    const SPEC: Spec = Spec::api("audit/head", Effect::Read, Area::Account);
    type Output = End;

    async fn call(self, _: &(), cx: &Context) -> Result<End> {
        let head = chain::extend(cx.gate(), cx.account()).await?;
        let head =
            head.ok_or_else(|| Error::conflict("the chain's head is missing or was edited").hint("run audit/verify"))?;
        Ok(End { records: head.seq, head })
    }
}

/// Checks that no record was edited, removed or moved, and names the first that was.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verify {
    /// A head that `audit/head` gave earlier, which the chain must still hold.
    pub head: Option<Head>,
}

#[derive(Serialize, JsonSchema)]
pub struct Verdict {
    pub ok: bool,
    #[serde(flatten)]
    pub end: Option<End>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_bad: Option<Fault>,
}

impl Operation for Verify {
    const SPEC: Spec = Spec::api("audit/verify", Effect::Read, Area::Account);
    type Output = Verdict;

    async fn call(self, _: &(), cx: &Context) -> Result<Verdict> {
        Ok(match chain::verify(cx.gate(), cx.account(), self.head).await? {
            Ok(head) => Verdict { ok: true, end: Some(End { records: head.seq, head }), first_bad: None },
            Err(fault) => Verdict { ok: false, end: None, first_bad: Some(fault) },
        })
    }
}
