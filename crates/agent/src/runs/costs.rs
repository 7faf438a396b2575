//! What each of an account's runs has cost.

use murre_base::{Result, RunId, ThreadId, Time};
use murre_billing::Usage;
use murre_gate::paging::{self, Cursor, Limit};
use murre_gate::{Area, Context, Effect, Name, Operation, Spec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Status;
use crate::Runtime;

/// Lists runs with their tokens and cost, newest first. A run's cost includes that of its delegates.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// Only this agent's.
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "Limit::is_unset")]
    pub limit: Limit,
    pub cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
pub struct RunCosts {
    pub runs: Vec<RunCost>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
pub struct RunCost {
    pub run: RunId,
    pub thread: ThreadId,
    /// Of its thread.
    pub title: String,
    pub agent: Name,
    pub status: Status,
    pub created: Time,
    #[serde(flatten)]
    pub usage: Usage,
}

impl Operation<Runtime> for List {
    const SPEC: Spec = Spec::api("usage/runs", Effect::Read, Area::Account);
    type Output = RunCosts;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<RunCosts> {
        let before: String = paging::after(&self.cursor, paging::NEWEST)?;
        cx.read(move |conn, account| {
            let sql = "SELECT runs.id, thread, title, runs.agent, status, runs.created,
                           input_tokens, output_tokens, cost, cache_read_tokens, cache_write_tokens
                       FROM runs JOIN threads ON threads.id = thread
                       WHERE runs.account = $1 AND runs.id < $2 AND (runs.agent = $3 OR $3 IS NULL)
                       ORDER BY runs.id DESC LIMIT $4";
            let rows = conn.all(sql, &[account, &before, &self.agent, &self.limit.rows()])?;
            let cost_of = |((run, thread, title, agent, status, created), usage)| RunCost {
                run,
                thread,
                title,
                agent,
                status,
                created,
                usage,
            };
            let mut runs: Vec<_> = rows.into_iter().map(cost_of).collect();
            Ok(RunCosts { next: self.limit.cut(&mut runs, |run| run.run.clone()), runs })
        })
        .await
    }
}
