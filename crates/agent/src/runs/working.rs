//! What is going on just now.

use murre_base::db::Conn;
use murre_base::{AccountId, Result, RunId, ThreadId};
use murre_gate::{Area, Context, Effect, Name, Operation, Spec, accounts};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Status, UNFINISHED};
use crate::Runtime;

const LOOKED_AT: u32 = 1000;
const SHOWN: usize = 10;

/// A run that is not over. Of an agent's or room's, the 10 in the newest threads are shown.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Working {
    run: RunId,
    thread: ThreadId,
    title: String,
    status: Status,
    pub agent: Name,
    pub room: Option<Name>,
}

pub fn newest(conn: &mut Conn, account: &AccountId) -> Result<Vec<Working>> {
    let sql =
        "SELECT runs.id, thread, title, status, runs.agent, runs.room FROM runs JOIN threads ON threads.id = thread
               WHERE runs.account = $1 AND transcript IS NULL ORDER BY thread DESC, place DESC LIMIT $2";
    let working = |(run, thread, title, status, agent, room)| Working { run, thread, title, status, agent, room };
    Ok(conn.all(sql, &[account, &LOOKED_AT])?.into_iter().map(working).collect())
}

pub fn such_that(all: &[Working], holds: impl Fn(&Working) -> bool) -> Vec<Working> {
    all.iter().filter(|it| holds(it)).take(SHOWN).cloned().collect()
}

/// Shows that Murre is running, and how many of the account's runs are not over.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {}

#[derive(Serialize, JsonSchema)]
pub struct Checked {
    version: &'static str,
    account: Name,
    paused: bool,
    /// Running or queued.
    working: u32,
    /// For a person.
    waiting: u32,
}

impl Operation<Runtime> for Check {
    const SPEC: Spec = Spec::api_and_mcp("murre/status", Effect::Read, Area::Agents);
    type Output = Checked;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Checked> {
        cx.read(|conn, id| {
            let account = accounts::find(conn, id.as_str())?;
            let (all, waiting): (u32, u32) =
                conn.one(&format!("SELECT COUNT(*), COUNT(approval) {UNFINISHED}"), &[id])?;
            let version = env!("CARGO_PKG_VERSION");
            Ok(Checked { version, account: account.name, paused: account.paused, working: all - waiting, waiting })
        })
        .await
    }
}
