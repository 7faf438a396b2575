//! Writing, listing, changing and ending rules. They are in the `approval` group.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::sync::Arc;

use murre_base::db::{Conn, Json};
use murre_base::text::quote;
use murre_base::{AccountId, Error, Result, ThreadId, Time};
use murre_policy::{Coverage, Pattern};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Draft, RuleId, SIZE, check_room};
use crate::paging::{self, Cursor, Limit};
use crate::{Area, Context, Effect, Gate, Name, Operation, Operations, Role, Source, Spec, Surface, Tool, accounts};

pub fn operations() -> Operations<()> {
    Operations::default().with::<Remember>().with::<List>().with::<Edit>().with::<Revoke>()
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Rule {
    pub id: RuleId,
    /// What it covers, in words.
    pub sentence: String,
    pub agent: Name,
    pub tool: String,
    #[serde(flatten)]
    pub coverage: Coverage,
    /// Null if it holds in every thread.
    pub thread: Option<ThreadId>,
    /// How many calls it covers in one run, and in one day (UTC).
    pub per_run: u32,
    pub per_day: u32,
    /// How many calls it has covered.
    pub uses: u64,
    pub last_used: Option<Time>,
    /// False once its tool has been redefined or withdrawn. It then covers nothing.
    pub in_force: bool,
    pub approver: String,
    pub created: Time,
}

impl Rule {
    fn get(gate: &Gate, conn: &mut Conn, account: &AccountId, id: &RuleId) -> Result<Self> {
        let sql = "SELECT agent, tool, seal, coverage, NULLIF(thread, ''), per_run, per_day, uses, last_used, approver, created
                   FROM rules WHERE account = $1 AND id = $2 AND run = ''";
        let (head, (per_run, per_day, uses, last_used, approver, created)) =
            conn.get(sql, &[account, id])?.ok_or_else(|| Error::missing("rule", id))?;
        let (agent, tool, tool_hash, Json(coverage), thread): (Name, String, String, Json<Coverage>, _) = head;
        let in_force = gate.tool(conn, account, &tool)?.is_some_and(|now| now.hash == tool_hash);
        let id = id.clone();
        let sentence = coverage.sentence(&agent, &tool);
        Ok(Self {
            id,
            sentence,
            agent,
            tool,
            coverage,
            thread,
            per_run,
            per_day,
            uses,
            last_used,
            in_force,
            approver,
            created,
        })
    }
}

/// What a rule pins. What is given replaces what it had.
#[derive(Clone, Deserialize, JsonSchema)]
pub(super) struct Pins {
    /// From an argument to the patterns that its values must fit: a value, `*@home.test`, `/work/notes/*`,
    /// `https://example.org/*`, `git log *`, `contacts`, `sender` or `*`.
    targets: Option<BTreeMap<String, Vec<Pattern>>>,
    /// From an argument to the most that it may be.
    amounts: Option<BTreeMap<String, f64>>,
    /// Patterns for the links that its texts may hold, besides those that you gave.
    links: Option<Vec<Pattern>>,
    /// What the thread may have read, such as `mail`, `shop/get_order`, `shop/*` for all of a server, or `*`.
    sources: Option<BTreeSet<String>>,
    /// How many calls it covers in one run: 10 unless given.
    per_run: Option<NonZeroU32>,
    /// And in one day (UTC): 100 unless given.
    per_day: Option<NonZeroU32>,
}

/// A rule that is only tried: a new one for a `tool`, the one of this `id` as it would be after an edit, or the one
/// that Always would make of an `approval`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Proposed {
    id: Option<RuleId>,
    tool: Option<String>,
    pub(crate) approval: Option<String>,
    /// With `approval`, as `approval/decide` takes it.
    #[serde(default)]
    pub(crate) widen: BTreeMap<String, Pattern>,
    #[serde(flatten)]
    pins: Pins,
}

impl Proposed {
    pub(crate) fn draft(
        self,
        gate: &Gate,
        conn: &mut Conn,
        account: &AccountId,
        agent: &Name,
    ) -> Result<(RuleId, Draft)> {
        Ok(match (self.id, self.tool) {
            (None, Some(tool)) => {
                ("that you propose".into(), self.pins.new_rule(gate, conn, account, agent.clone(), &tool)?)
            }
            (Some(id), None) => (id.clone(), self.pins.edited_rule(gate, conn, account, &id)?),
            _ => return Err(Error::invalid("give the `rule` one of `id`, `tool` and `approval`")),
        })
    }
}

impl Pins {
    fn new_rule(self, gate: &Gate, conn: &mut Conn, account: &AccountId, agent: Name, name: &str) -> Result<Draft> {
        if !(gate.0.lookups.has_agent)(conn, account, &agent)? {
            return Err(Error::missing("agent", &agent));
        }
        let tool = gate.tool_of(conn, account, Some(&agent), name)?;
        let granted = gate.0.toolsets.now(conn, account)?;
        self.rule_for(gate, &granted.tools, agent, name, tool)
    }

    /// `tool` is what the agent has under that `name`.
    pub(super) fn rule_for(
        mut self,
        gate: &Gate,
        granted: &[Arc<Tool>],
        agent: Name,
        name: &str,
        tool: Option<Arc<Tool>>,
    ) -> Result<Draft> {
        let tool = tool.filter(|tool| tool.surfaces.contains(&Surface::Model) && tool.area != Area::Prompt);
        let tool = tool.ok_or_else(|| Error::missing("tool", name).hint("write it as group/verb"))?;
        if tool.effect == Effect::Irreversible {
            return Err(Error::invalid(format!("{} is past the stop line, so it asks every time", tool.name)));
        }
        let mut draft = Draft::new(agent, &tool, Coverage::default());
        self.check_sources(gate, granted, &draft.coverage)?;
        self.apply(&mut draft, &tool).map(|()| draft)
    }

    fn edited_rule(mut self, gate: &Gate, conn: &mut Conn, account: &AccountId, id: &RuleId) -> Result<Draft> {
        let Rule { agent, tool, coverage, thread, per_run, per_day, in_force, .. } =
            Rule::get(gate, conn, account, id)?;
        let tool = gate.tool_of(conn, account, Some(&agent), &tool)?.filter(|_| in_force).ok_or_else(|| {
            Error::conflict("the rule's tool has been redefined or withdrawn").hint("end the rule, and make another")
        })?;
        let mut draft = Draft { thread, per_run, per_day, ..Draft::new(agent, &tool, coverage) };
        let granted = gate.0.toolsets.now(conn, account)?;
        self.check_sources(gate, &granted.tools, &draft.coverage)?;
        self.apply(&mut draft, &tool).map(|()| draft)
    }

    /// A server's name stands for all of it. A source that does not exist would never be met.
    fn check_sources(&mut self, gate: &Gate, granted: &[Arc<Tool>], known: &Coverage) -> Result<()> {
        let Some(sources) = &mut self.sources else { return Ok(()) };
        let is_server = |name: &str| granted.iter().any(|tool| tool.group() == name);
        let check = |source: String| match source.strip_suffix("/*").unwrap_or(&source) {
            server if is_server(server) => Ok(format!("{server}/*")),
            _ if source == "*" || known.sources.contains(&source) || Source::WAYS_IN.contains(&source.as_str()) => {
                Ok(source)
            }
            _ if granted.iter().any(|tool| tool.name == source) => Ok(source),
            _ if gate
                .0
                .catalogue
                .for_models
                .iter()
                .any(|tool| tool.group() == source || tool.traits.source.is_some_and(|own| own == source)) =>
            {
                Ok(source)
            }
            _ => Err(Error::invalid(format!("{} is no source", quote(&source)))
                .hint("name a service such as mail, a server, or one of a server's tools as server/tool")),
        };
        *sources = std::mem::take(sources).into_iter().map(check).collect::<Result<_>>()?;
        Ok(())
    }

    pub(super) fn fill(self, draft: &mut Draft) {
        let coverage = &mut draft.coverage;
        self.targets.into_iter().for_each(|targets| coverage.targets = targets);
        self.amounts.into_iter().for_each(|amounts| coverage.amounts = amounts);
        self.links.into_iter().for_each(|links| coverage.links = links);
        self.sources.into_iter().for_each(|sources| coverage.sources = sources);
        draft.per_run = self.per_run.map_or(draft.per_run, Into::into);
        draft.per_day = self.per_day.map_or(draft.per_day, Into::into);
    }

    /// Refuses a rule that would not do what it says.
    fn apply(self, draft: &mut Draft, tool: &Tool) -> Result<()> {
        self.fill(draft);
        let coverage = &draft.coverage;
        if coverage.size() > SIZE {
            return Err(Error::invalid(format!("a rule has at most {SIZE} patterns, amounts and sources")));
        }
        let arguments = tool.input["properties"].as_object().into_iter().flatten();
        let arguments: Vec<_> = arguments.map(|(name, _)| name.as_str()).collect();
        coverage.check_against(tool.roles(), &arguments, tool.effect)?;
        let is_scalar =
            |name: &str| !["array", "object"].iter().any(|kind| tool.input["properties"][name]["type"] == *kind);
        let is_pinned = |name: &str| match tool.roles().get(name) {
            Some(role) => matches!(role, Role::Target | Role::Amount),
            None => tool.effect != Effect::Read && (tool.is_built_in() || is_scalar(name)),
        };
        let mut required = tool.input["required"].as_array().into_iter().flatten().filter_map(|name| name.as_str());
        match required.find(|name| is_pinned(name) && !coverage.names(name)) {
            Some(name) => {
                Err(Error::invalid(format!("every call has {}, and the rule says nothing of it", quote(name)))
                    .hint("give a most for an amount, and a pattern for a target: * is any value"))
            }
            None => Ok(()),
        }
    }
}

/// Writes a rule beforehand: an agent may make these calls without asking.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remember {
    pub(super) agent: Name,
    /// As `group/verb`.
    pub(super) tool: String,
    #[serde(flatten)]
    pub(super) pins: Pins,
}

impl Operation for Remember {
    const SPEC: Spec = Spec::api("approval/remember", Effect::Local, Area::Approvals);
    type Output = Rule;

    async fn call(self, _: &(), cx: &Context) -> Result<Rule> {
        let gate = cx.gate().clone();
        let approver = cx.bearer()?.label();
        cx.commit(move |tx, account| {
            accounts::lock(tx, account)?;
            let draft = self.pins.new_rule(&gate, tx, account, self.agent, &self.tool)?;
            check_room(tx, account, 1)?;
            let id = draft.insert(tx, account, &approver)?;
            Rule::get(&gate, tx, account, &id)
        })
        .await
    }
}

/// Lists the rules, newest first.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// Only this one.
    pub id: Option<RuleId>,
    /// Only this agent's.
    pub agent: Option<Name>,
    #[serde(default, skip_serializing_if = "Limit::is_unset")]
    pub limit: Limit,
    pub cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
pub struct Page {
    pub remembered: Vec<Rule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Cursor>,
}

impl Operation for List {
    const SPEC: Spec = Spec::api("approval/remembered", Effect::Read, Area::Approvals);
    type Output = Page;

    async fn call(self, _: &(), cx: &Context) -> Result<Page> {
        let gate = cx.gate().clone();
        let before = paging::after::<String>(&self.cursor, paging::NEWEST)?;
        let sql = "SELECT id FROM rules WHERE account = $1 AND id < $2 AND run = '' AND agent = COALESCE($3, agent)
                   AND id = COALESCE($4, id) ORDER BY id DESC LIMIT $5";
        cx.read(move |conn, account| {
            let mut ids: Vec<RuleId> = conn.all(sql, &[account, &before, &self.agent, &self.id, &self.limit.rows()])?;
            let next = self.limit.cut(&mut ids, Clone::clone);
            Ok(Page {
                remembered: ids.iter().map(|id| Rule::get(&gate, conn, account, id)).collect::<Result<_>>()?,
                next,
            })
        })
        .await
    }
}

/// Widens or narrows a rule.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// From `approval/remembered`.
    id: RuleId,
    #[serde(flatten)]
    pins: Pins,
}

impl Operation for Edit {
    const SPEC: Spec = Spec::api("approval/edit_rule", Effect::Local, Area::Approvals);
    type Output = Rule;

    async fn call(self, _: &(), cx: &Context) -> Result<Rule> {
        let gate = cx.gate().clone();
        let approver = cx.bearer()?.label();
        cx.commit(move |tx, account| {
            accounts::lock(tx, account)?;
            let draft = self.pins.edited_rule(&gate, tx, account, &self.id)?;
            let sql = "UPDATE rules SET coverage = $2, per_run = $3, per_day = $4, approver = $5 WHERE id = $1";
            tx.execute(sql, &[&self.id, &Json(draft.coverage), &draft.per_run, &draft.per_day, &approver])?;
            accounts::revise(tx, account)?;
            Rule::get(&gate, tx, account, &self.id)
        })
        .await
    }
}

/// Ends a rule, so that what it covered asks again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Revoke {
    /// From `approval/remembered`.
    id: RuleId,
}

impl Operation for Revoke {
    const SPEC: Spec = Spec::api("approval/revoke", Effect::Local, Area::Approvals);
    type Output = Rule;

    async fn call(self, _: &(), cx: &Context) -> Result<Rule> {
        let gate = cx.gate().clone();
        cx.commit(move |tx, account| {
            accounts::revise(tx, account)?;
            let rule = Rule::get(&gate, tx, account, &self.id)?;
            tx.execute("DELETE FROM rules WHERE id = $1", &[&self.id]).map(|_| rule)
        })
        .await
    }
}
