//! Keeping rules, and counting their uses. What a rule covers is `murre_policy`'s to say.

pub mod declared;
mod finding;
mod operations;

use murre_base::db::{Conn, Json, Tx};
use murre_base::{AccountId, Error, Result, RunId, ThreadId, define_id};
use murre_policy::Coverage;

pub(crate) use finding::{Indexes, bearing_on, for_call};
pub(crate) use operations::operations;
pub use operations::{Edit, List, Page, Proposed, Remember, Revoke, Rule};

use crate::{Name, Tool, accounts};

define_id!(RuleId, RuleKind, "rem");

/// Limit: Rules of an account.
const RULES: usize = 5000;
/// Limit: Patterns, amounts and sources in one rule.
pub(crate) const SIZE: usize = 500;
/// Limit: Calls that a rule covers in one run, unless the person says otherwise.
const PER_RUN: u32 = 10;
/// Limit: Calls that a rule covers in one day, unless the person says otherwise.
const PER_DAY: u32 = 100;

/// A rule that is about to be kept.
#[derive(Clone)]
pub(crate) struct Draft {
    pub agent: Name,
    pub tool: String,
    pub tool_hash: String,
    pub coverage: Coverage,
    pub thread: Option<ThreadId>,
    pub run: Option<RunId>,
    pub per_run: u32,
    pub per_day: u32,
}

impl Draft {
    pub fn new(agent: Name, tool: &Tool, coverage: Coverage) -> Self {
        let tool_hash = tool.hash.clone();
        let tool = tool.name.clone();
        Self { agent, tool, tool_hash, coverage, thread: None, run: None, per_run: PER_RUN, per_day: PER_DAY }
    }

    fn thread(&self) -> &str {
        self.thread.as_ref().map_or("", ThreadId::as_str)
    }

    fn insert(&self, tx: &mut Tx, account: &AccountId, approver: &str) -> Result<RuleId> {
        let id = RuleId::generate();
        let run = self.run.as_ref().map_or("", RunId::as_str);
        let now = tx.now();
        let Self { agent, tool, tool_hash, coverage, per_run, per_day, .. } = self;
        tx.execute(
            "INSERT INTO rules (id, account, agent, tool, seal, thread, run, coverage, per_run, per_day, approver, created)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
            &[&id, account, agent, tool, tool_hash, &self.thread(), &run, &Json(coverage), per_run, per_day, &approver, &now],
        )?;
        self.note_change(tx, account).map(|()| id)
    }

    /// Those that hold in every thread are indexed.
    fn note_change(&self, tx: &mut Tx, account: &AccountId) -> Result<()> {
        if self.thread.is_none() { accounts::revise(tx, account) } else { Ok(()) }
    }

    /// Widens a rule that there is, if one can take it in. A plan's rules stay apart, since each counts its own call.
    fn join(&self, tx: &mut Tx, account: &AccountId) -> Result<bool> {
        let sql = "SELECT id, coverage FROM rules
                   WHERE account = $1 AND agent = $2 AND tool = $3 AND seal = $4 AND thread = $5 AND run = '' ORDER BY id";
        let known: Vec<(RuleId, Json<Coverage>)> =
            tx.all(sql, &[account, &self.agent, &self.tool, &self.tool_hash, &self.thread()])?;
        let joined = known.into_iter().filter(|_| self.run.is_none()).find_map(|(id, Json(coverage))| {
            Some((id, coverage.joined(&self.coverage).filter(|joined| joined.size() <= SIZE)?))
        });
        let Some((id, coverage)) = joined else { return Ok(false) };
        tx.execute("UPDATE rules SET coverage = $2 WHERE id = $1", &[&id, &Json(coverage)])?;
        self.note_change(tx, account).map(|()| true)
    }
}

/// For an account that is locked.
pub(crate) fn keep(tx: &mut Tx, account: &AccountId, drafts: Vec<Draft>, approver: &str) -> Result<()> {
    if !drafts.is_empty() {
        check_room(tx, account, drafts.len())?;
    }
    for draft in drafts {
        if !draft.join(tx, account)? {
            draft.insert(tx, account, approver)?;
        }
    }
    Ok(())
}

fn check_room(conn: &mut Conn, account: &AccountId, more: usize) -> Result<()> {
    if conn.one::<u32>("SELECT COUNT(*) FROM rules WHERE account = $1", &[account])? as usize + more > RULES {
        return Err(Error::invalid(format!("an account has at most {RULES} rules")).hint("widen some, and end others"));
    }
    Ok(())
}

/// All but those of plans.
pub(crate) fn of_agent(conn: &mut Conn, account: &AccountId, agent: &Name) -> Result<Vec<(RuleId, Draft)>> {
    let sql = "SELECT id, tool, seal, coverage, NULLIF(thread, ''), per_run, per_day FROM rules
               WHERE account = $1 AND agent = $2 AND run = '' ORDER BY id";
    let rule = |(id, (tool, tool_hash, Json(coverage), thread, per_run, per_day))| {
        (id, Draft { agent: agent.clone(), tool, tool_hash, coverage, thread, run: None, per_run, per_day })
    };
    Ok(conn.all(sql, &[account, agent])?.into_iter().map(rule).collect())
}

/// Counts a use, and says who made the rule. None if it has been ended or used up meanwhile.
pub(crate) fn spend(tx: &mut Tx, id: &RuleId) -> Result<Option<String>> {
    let sql = "UPDATE rules SET uses = uses + 1, last_used = $2, day = $3,
                   uses_that_day = CASE WHEN day = $3 THEN uses_that_day + 1 ELSE 1 END
               WHERE id = $1 AND (day <> $3 OR uses_that_day < per_day) RETURNING approver";
    let now = tx.now();
    tx.get(sql, &[id, &now, &now.day()])
}

pub fn any_for(conn: &mut Conn, account: &AccountId, agent: &Name) -> Result<bool> {
    Ok(conn
        .get::<RuleId>("SELECT id FROM rules WHERE account = $1 AND agent = $2 LIMIT 1", &[account, agent])?
        .is_some())
}

pub fn forget_agent(tx: &mut Tx, account: &AccountId, agent: &Name) -> Result<()> {
    tx.execute("DELETE FROM rules WHERE account = $1 AND agent = $2", &[account, agent]).map(drop)
}

pub fn forget_server(tx: &mut Tx, account: &AccountId, server: &str) -> Result<()> {
    // In byte order, `0` comes right after the slash.
    let sql = "DELETE FROM rules WHERE account = $1 AND tool > $2 AND tool < $3";
    tx.execute(sql, &[account, &format!("{server}/"), &format!("{server}0")]).map(drop)
}

/// Ends those that a run's plans made.
pub fn forget_run(tx: &mut Tx, thread: &ThreadId, run: &RunId) -> Result<()> {
    tx.execute("DELETE FROM rules WHERE thread = $1 AND run = $2", &[thread, run]).map(drop)
}

pub(crate) fn erase_thread(tx: &mut Tx, thread: &ThreadId) -> Result<()> {
    tx.execute("DELETE FROM rules WHERE thread = $1", &[thread]).map(drop)
}
