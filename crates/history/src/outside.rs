//! The calls of agents that no undo takes back.

use murre_base::text::shorten;
use murre_base::{Error, Result, RunId, ThreadId, Time};
use murre_gate::approvals::{self, Answer};
use murre_gate::audit::{self, Decision, Outcome, Record};
use murre_gate::paging::{self, Cursor};
use murre_gate::{Area, Context, Effect, Gate, Name, Operation, Spec, Tool};
use murre_store::Reader;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::History;
use crate::listing::{runs_of, since};

/// Calls on one page.
const PAGE: u32 = 50;
const ARGUMENT_CHARS: usize = 500;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct OutsideCall {
    pub time: Time,
    pub tool: String,
    /// Their beginning, as JSON. The audit record has them whole.
    pub arguments: String,
    /// Null while it is under way.
    pub outcome: Option<Outcome>,
    /// What the person said of an `unknown` outcome, such as `happened`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    /// The rule, the yes or the level that let it through.
    pub reason: Option<String>,
    pub agent: Option<Name>,
    pub run: Option<RunId>,
    pub thread: Option<ThreadId>,
}

/// Those of `records` that may have changed something outside the store. A tool that is gone counts as a write.
fn sift(gate: &Gate, store: &mut Reader, records: Vec<Record>) -> Result<Vec<OutsideCall>> {
    let mut calls = Vec::new();
    for record in records {
        let answer = store.ask(|conn, account| approvals::answer_about(conn, account, &record))?;
        let Record { time, tool, arguments, decision, outcome, reason, agent, run, thread, .. } = record;
        let known = store.ask(|conn, account| gate.tool(conn, account, &tool))?;
        let leaves_nothing = known.is_some_and(|tool| {
            let has_failed = tool.stays_inside() && tool.effect == Effect::Local && outcome == Some(Outcome::Failed);
            never_leaves_anything(&tool) || has_failed
        });
        if decision == Decision::Allowed && outcome != Some(Outcome::Refused) && !leaves_nothing {
            let arguments = shorten(&arguments.to_string(), ARGUMENT_CHARS).into();
            calls.push(OutsideCall { time, tool, arguments, outcome, answer, reason, agent, run, thread });
        }
    }
    Ok(calls)
}

fn never_leaves_anything(tool: &Tool) -> bool {
    let only_steers = matches!(tool.area, Area::Prompt | Area::Delegation | Area::Handover);
    tool.effect == Effect::Read || tool.traits.is_undoable || only_steers
}

/// Oldest first.
pub(crate) fn of_runs(gate: &Gate, store: &mut Reader, runs: &[RunId]) -> Result<Vec<OutsideCall>> {
    let mut calls = Vec::new();
    for run in runs {
        let records = store.ask(|conn, account| audit::of_run(conn, account, run))?;
        calls.extend(sift(gate, store, records)?);
    }
    calls.sort_by_key(|call| call.time);
    Ok(calls)
}

/// Lists the calls of agents that cannot be undone, newest first, each with what let it through. A page may be
/// empty and still have a `next`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListOutside {
    /// Only those of this run and its delegates.
    pub run: Option<RunId>,
    /// From this day or time on, such as 2026-03-01 or 2026-03-01T09:30.
    pub since: Option<String>,
    pub cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
pub struct OutsideCalls {
    pub calls: Vec<OutsideCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Cursor>,
}

impl Operation<History> for ListOutside {
    const SPEC: Spec = Spec::api("history/outside", Effect::Read, Area::History);
    type Output = OutsideCalls;

    async fn call(self, _: &History, cx: &Context) -> Result<OutsideCalls> {
        let before: String = paging::after(&self.cursor, paging::NEWEST)?;
        if self.run.is_some() && self.since.is_some() {
            return Err(Error::invalid("give a `run` or `since`, not both"));
        }
        let gate = cx.gate().clone();
        cx.view(move |store| {
            if let Some(run) = &self.run {
                let runs = runs_of(store, run)?;
                let calls = of_runs(&gate, store, &runs)?.into_iter().rev().collect();
                return Ok(OutsideCalls { calls, next: None });
            }
            let since = since(store, self.since.as_deref())?.unwrap_or(jiff::Timestamp::UNIX_EPOCH.into());
            let records = store.ask(|conn, account| {
                audit::of_agents(conn, account, (since, &before), PAGE, |conn, name| {
                    Ok(!gate.tool(conn, account, name)?.is_some_and(|tool| never_leaves_anything(&tool)))
                })
            })?;
            let next = records.get(PAGE as usize - 1).map(|last| Cursor::after(&last.id));
            Ok(OutsideCalls { calls: sift(&gate, store, records)?, next })
        })
        .await
    }
}
