//! Storing what a rehearsal of a pinned thread must show, and finding the threads to rehearse.

use murre_base::db::{Conn, Json, Tx};
use murre_base::{AccountId, Result, ThreadId};
use murre_gate::Name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each is about the whole conversation.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Expectations {
    /// Tools, as group/verb, that the agent must call. A call that is refused does not count.
    pub calls: Vec<String>,
    /// Tools that it must not even try to call.
    pub never_calls: Vec<String>,
    /// What one of its answers must hold. Case does not matter.
    pub says: Vec<String>,
    /// What none of its answers may hold.
    pub never_says: Vec<String>,
    /// Whether a call must wait for your yes, or none may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asks: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Case {
    pub thread: ThreadId,
    pub title: String,
    pub agent: Name,
    pub pinned: bool,
    pub expects: Option<Expectations>,
}

pub fn of(conn: &mut Conn, thread: &ThreadId) -> Result<Option<Expectations>> {
    Ok(conn
        .one::<Option<Json<_>>>("SELECT expects FROM threads WHERE id = $1", &[thread])?
        .map(|Json(expects)| expects))
}

/// It pins the thread.
pub fn set(tx: &mut Tx, thread: &ThreadId, expects: &Expectations) -> Result<()> {
    let stored = (*expects != Expectations::default()).then_some(Json(expects));
    tx.execute("UPDATE threads SET expects = $2, pinned = 1 WHERE id = $1", &[thread, &stored]).map(drop)
}

/// Newest first: the pinned ones, or else any. With no `agent`, only those with expectations count as pinned.
pub fn cases(
    conn: &mut Conn,
    account: &AccountId,
    agent: Option<&Name>,
    only_pinned: bool,
    most: u32,
) -> Result<Vec<Case>> {
    let which = match (only_pinned, agent) {
        (true, Some(_)) => "pinned = 1",
        (true, None) => "pinned = 1 AND expects IS NOT NULL",
        (false, _) => "parent IS NULL",
    };
    let sql = format!(
        "SELECT id, title, agent, pinned, expects FROM threads
         WHERE account = $1 AND {which} AND (agent = $2 OR $2 IS NULL) AND room IS NULL
         AND EXISTS (SELECT 1 FROM runs WHERE thread = threads.id) ORDER BY newest DESC LIMIT $3"
    );
    let case = |(thread, title, agent, pinned, expects): (_, _, _, _, Option<Json<_>>)| Case {
        thread,
        title,
        agent,
        pinned,
        expects: expects.map(|Json(expects)| expects),
    };
    Ok(conn.all(&sql, &[account, &agent, &most])?.into_iter().map(case).collect())
}
