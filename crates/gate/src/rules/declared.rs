//! Rules as a file of configuration has them. Those for one thread or one run are no part of that.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet, VecDeque};

use murre_base::db::{Conn, Json, Tx};
use murre_base::{AccountId, Error, Kind, Result};
use serde_json::{Value, json};

use super::{Draft, PER_DAY, PER_RUN, Remember, RuleId, check_room};
use crate::subjects::check_agent;
use crate::{AllowedTools, Gate, TermsByTool, accounts};

/// Ends the `approver` of a rule that a file wrote.
const BY_FILE: &str = " in a file";

/// A rule that holds in every thread.
pub struct Stored {
    pub id: RuleId,
    draft: Draft,
    approver: String,
}

impl Stored {
    pub fn all(conn: &mut Conn, account: &AccountId) -> Result<Vec<Self>> {
        let sql = "SELECT id, approver, agent, tool, seal, coverage, per_run, per_day FROM rules
                   WHERE account = $1 AND thread = '' AND run = '' ORDER BY id";
        let rule = |((id, approver), (agent, tool, tool_hash, Json(coverage), per_run, per_day))| {
            let draft = Draft { agent, tool, tool_hash, coverage, thread: None, run: None, per_run, per_day };
            Self { id, draft, approver }
        };
        let mut all: Vec<Self> = conn.all(sql, &[account])?.into_iter().map(rule).collect();
        all.sort_by_cached_key(|rule| covered(&rule.draft));
        Ok(all)
    }

    pub fn title(&self) -> String {
        format!("{} for {}", self.draft.tool, self.draft.agent)
    }

    /// Stands for the program, the definition and the effect that it was made for.
    pub fn tool_hash(&self) -> &str {
        &self.draft.tool_hash
    }

    pub fn is_in_force(&self, gate: &Gate, granted: &AllowedTools) -> bool {
        let Draft { tool, tool_hash, .. } = &self.draft;
        granted.get(tool).or(gate.0.catalogue.get(tool)).is_some_and(|tool| tool.hash == *tool_hash)
    }

    /// As [`Remember`] takes it.
    pub fn written(&self) -> Value {
        let Draft { agent, tool, coverage, per_run, per_day, .. } = &self.draft;
        let mut rule = json!({
            "agent": agent,
            "tool": tool,
            "targets": coverage.targets,
            "amounts": coverage.amounts,
            "links": coverage.links,
            "sources": coverage.sources,
            "per_run": (*per_run != PER_RUN).then_some(per_run),
            "per_day": (*per_day != PER_DAY).then_some(per_day),
        });
        if let Value::Object(fields) = &mut rule {
            fields.retain(|_, value| !value.is_null() && *value != json!({}) && *value != json!([]));
        }
        rule
    }

    pub fn delete(&self, tx: &mut Tx) -> Result<()> {
        tx.execute("DELETE FROM rules WHERE id = $1", &[&self.id]).map(drop)
    }
}

/// A file's rules, checked against the account's agents and tools.
pub struct Checked {
    drafts: Vec<Draft>,
    stored: Vec<Stored>,
    /// Each after the place of its rule.
    pub mistakes: Vec<(usize, Error)>,
}

impl Checked {
    /// A rule that is stored just so is not judged again, since Always makes some that could not be written beforehand.
    pub fn of(
        gate: &Gate,
        conn: &mut Conn,
        account: &AccountId,
        granted: &AllowedTools,
        rules: &[Remember],
    ) -> Result<Self> {
        let stored = Stored::all(conn, account)?;
        let known: HashSet<_> = stored.iter().map(|rule| whole(&rule.draft)).collect();
        let mut terms_by_agent = HashMap::<&str, TermsByTool>::new();
        let mut drafts = Vec::new();
        let mut mistakes = Vec::new();
        for (place, Remember { agent, tool: name, pins }) in rules.iter().enumerate() {
            let terms = match terms_by_agent.entry(&**agent) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => match check_agent(gate, conn, account, agent) {
                    Ok(()) => unknown.insert((gate.0.lookups.terms_of)(conn, account, agent)?),
                    Err(error) if error.kind == Kind::NotFound => {
                        mistakes.push((place, error));
                        continue;
                    }
                    Err(error) => return Err(error),
                },
            };
            let tool = granted.get(name).or(gate.0.catalogue.get(name));
            let tool = tool.map(|tool| tool.under(terms.get(name)));
            let as_written = tool.as_ref().map(|tool| {
                let mut draft = Draft::new(agent.clone(), tool, Default::default());
                pins.clone().fill(&mut draft);
                draft
            });
            let checking = || pins.clone().rule_for(gate, &granted.tools, agent.clone(), name, tool);
            match as_written.filter(|draft| known.contains(&whole(draft))).map_or_else(checking, Ok) {
                Ok(draft) => drafts.push(draft),
                Err(error) => mistakes.push((place, error)),
            }
        }
        Ok(Self { drafts, stored, mistakes })
    }

    /// For an account that is locked. Returns the stored rules that the file does not have.
    ///
    /// Rules have no names. One of the file takes the place, and the counts, of a stored one for its agent and tool that
    /// covers the same, or else has the same targets, or else was written by a file. So narrowing a rule in the file
    /// leaves no wider one behind.
    pub fn store(self, tx: &mut Tx, account: &AccountId, approver: &str) -> Result<Vec<Stored>> {
        accounts::revise(tx, account)?;
        let approver = format!("{approver}{BY_FILE}");
        let mut drafts = self.drafts;
        let mut left: Vec<_> = self.stored.into_iter().map(Some).collect();
        let likenesses: [(Key, bool); 4] = [(whole, false), (covered, false), (targeted, false), (named, true)];
        for (key, must_be_by_file) in likenesses {
            let mut alike = HashMap::<String, VecDeque<usize>>::new();
            for (place, rule) in left.iter().enumerate() {
                if let Some(rule) = rule.as_ref().filter(|rule| !must_be_by_file || rule.approver.ends_with(BY_FILE)) {
                    alike.entry(key(&rule.draft)).or_default().push_back(place);
                }
            }
            for draft in std::mem::take(&mut drafts) {
                match alike.get_mut(&key(&draft)).and_then(VecDeque::pop_front).and_then(|place| left[place].take()) {
                    Some(rule) if whole(&rule.draft) == whole(&draft) => {}
                    Some(rule) => replace(tx, &rule.id, &draft, &approver)?,
                    None => drafts.push(draft),
                }
            }
        }
        if !drafts.is_empty() {
            check_room(tx, account, drafts.len())?;
        }
        for draft in drafts {
            draft.insert(tx, account, &approver)?;
        }
        Ok(left.into_iter().flatten().collect())
    }
}

fn replace(tx: &mut Tx, id: &RuleId, draft: &Draft, approver: &str) -> Result<()> {
    let Draft { tool_hash, coverage, per_run, per_day, .. } = draft;
    let sql = "UPDATE rules SET seal = $2, coverage = $3, per_run = $4, per_day = $5, approver = $6 WHERE id = $1";
    tx.execute(sql, &[id, tool_hash, &Json(coverage), per_run, per_day, &approver]).map(drop)
}

/// Is the same for two rules that are alike in one way.
type Key = fn(&Draft) -> String;

fn whole(draft: &Draft) -> String {
    json!([covered(draft), draft.tool_hash, draft.per_run, draft.per_day]).to_string()
}

fn covered(draft: &Draft) -> String {
    json!([draft.agent, draft.tool, draft.coverage]).to_string()
}

fn targeted(draft: &Draft) -> String {
    json!([draft.agent, draft.tool, draft.coverage.targets]).to_string()
}

fn named(draft: &Draft) -> String {
    json!([draft.agent, draft.tool]).to_string()
}
