//! The `agent` group, but for `agent/ask`.

use murre_base::db::Json;
use murre_base::text::quote;
use murre_base::{Error, Result};
use murre_gate::approvals::remembered;
use murre_gate::paging::{self, Cursor, Limit};
use murre_gate::{Area, Context, Effect, Level, Name, Operation, Operations, Spec, ToolPattern, accounts, budgets};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ASSISTANT, Agent, get, store};
use crate::{Runtime, runs};

const AGENTS: u32 = 1000;
const INSTRUCTION_CHARS: usize = 100_000;
const PATTERNS: usize = 1000;

pub fn operations() -> Operations<Runtime> {
    Operations::default().with::<Create>().with::<Update>().with::<Get>().with::<List>().with::<Delete>()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Profile {
    name: Name,
    /// What the model is told before every thread.
    instructions: Option<String>,
    /// As `provider/model`. Blank for the instance's default.
    model: Option<String>,
    /// The model that a run goes on with when its own fails. Blank for the instance's.
    fallback: Option<String>,
    /// `ask` asks before every call, `auto` (the default) before writes, `full` only at the stop line.
    approval: Option<Level>,
    /// Each `*`, `group` or `group/verb`. A new agent has none.
    tools: Option<Vec<ToolPattern>>,
    /// Model calls in one run: 50 unless given, 1,000 at most.
    max_steps: Option<u32>,
    /// Seconds of work in one run, without waiting for a person: 900 unless given, 86,400 at most.
    max_seconds: Option<u32>,
    /// Messages of earlier turns that the model gets: 24 unless given, 1,000 at most.
    history_messages: Option<u32>,
    /// Characters of earlier turns that the model gets: 16,000 unless given, 2,000,000 at most.
    history_chars: Option<u32>,
}

impl Profile {
    fn applied_to(self, before: &Agent, runtime: &Runtime, by_person: bool) -> Result<Agent> {
        let within = |field: &str, value: Option<u32>, least: u32, most: u32, before: u32| match value {
            Some(value) if !(least..=most).contains(&value) => {
                Err(Error::invalid(format!("`{field}` is a number from {least} to {most}")))
            }
            value => Ok(value.unwrap_or(before)),
        };
        let model = |given: Option<String>, before: &Option<String>| match given.as_deref().map(str::trim) {
            None => Ok(before.clone()),
            Some("") => Ok(None),
            Some(model) => runtime.models.check(model).map(|()| Some(model.to_owned())),
        };
        let agent = Agent {
            name: self.name,
            instructions: self.instructions.unwrap_or_else(|| before.instructions.clone()),
            model: model(self.model, &before.model)?,
            fallback: model(self.fallback, &before.fallback)?,
            approval: self.approval.unwrap_or(before.approval),
            tools: self.tools.unwrap_or_else(|| before.tools.clone()),
            max_steps: within("max_steps", self.max_steps, 1, 1000, before.max_steps)?,
            max_seconds: within("max_seconds", self.max_seconds, 1, 86_400, before.max_seconds)?,
            history_messages: within("history_messages", self.history_messages, 0, 1000, before.history_messages)?,
            history_chars: within("history_chars", self.history_chars, 0, 2_000_000, before.history_chars)?,
        };
        if agent.instructions.chars().count() > INSTRUCTION_CHARS {
            return Err(Error::invalid("`instructions` has more than 100,000 characters"));
        } else if agent.tools.len() > PATTERNS {
            return Err(Error::invalid("`tools` has more than 1,000 entries").hint("name whole groups"));
        }
        match agent.wider_than(before) {
            Some(field) if !by_person => Err(Error::forbidden(format!("this token cannot widen an agent's `{field}`"))
                .hint("it takes a `full` token")),
            _ => Ok(agent),
        }
    }
}

/// Makes an agent.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
struct Create(Profile);

impl Operation<Runtime> for Create {
    const SPEC: Spec = Spec::api("agent/create", Effect::Local, Area::Agents);
    type Output = Agent;

    async fn call(self, runtime: &Runtime, cx: &Context) -> Result<Agent> {
        let blank = Agent::blank(self.0.name.clone());
        let agent = self.0.applied_to(&blank, runtime, cx.is_person())?;
        cx.commit(move |tx, account| {
            accounts::lock(tx, account)?;
            if get(tx, account, &agent.name).is_ok() {
                return Err(Error::conflict(format!("there is already an agent {}", quote(&agent.name)))
                    .hint("change it with `murre agent update`"));
            } else if tx.one::<u32>("SELECT COUNT(*) FROM agents WHERE account = $1", &[account])? >= AGENTS {
                return Err(Error::invalid("an account has at most 1,000 agents"));
            }
            store(tx, account, &agent).map(|()| agent)
        })
        .await
    }
}

/// Changes what is given of an agent. It holds from each run's next step.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
struct Update(Profile);

impl Operation<Runtime> for Update {
    const SPEC: Spec = Spec::api("agent/update", Effect::Local, Area::Agents);
    type Output = Agent;

    async fn call(self, runtime: &Runtime, cx: &Context) -> Result<Agent> {
        let (runtime, by_person) = (runtime.clone(), cx.is_person());
        cx.commit(move |tx, account| {
            accounts::lock(tx, account)?;
            let before = get(tx, account, &self.0.name)?;
            let agent = self.0.applied_to(&before, &runtime, by_person)?;
            let steered = (&agent.instructions, &agent.model, &agent.fallback)
                != (&before.instructions, &before.model, &before.fallback);
            let unasked = before.approval == Level::Full || remembered::any_for(tx, account, &agent.name)?;
            if steered && unasked && !before.tools.is_empty() && !by_person {
                return Err(Error::forbidden(
                    "this token cannot change the instructions or model of an agent that writes unasked",
                )
                .hint("it takes a `full` token"));
            }
            store(tx, account, &agent).map(|()| agent)
        })
        .await
    }
}

/// Shows an agent.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Get {
    name: Name,
}

impl Operation<Runtime> for Get {
    const SPEC: Spec = Spec::api("agent/get", Effect::Read, Area::Agents);
    type Output = Agent;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Agent> {
        cx.read(move |conn, account| get(conn, account, &self.name)).await
    }
}

/// Lists the account's agents.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
struct Page {
    agents: Vec<Agent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Cursor>,
}

impl Operation<Runtime> for List {
    const SPEC: Spec = Spec::api("agent/list", Effect::Read, Area::Agents);
    type Output = Page;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Page> {
        let after: String = paging::after(&self.cursor, "")?;
        cx.read(move |conn, account| {
            let sql =
                "SELECT profile FROM agents WHERE account = $1 AND name > $2 AND name <> $3 ORDER BY name LIMIT $4";
            let stored = conn.all::<Json<Agent>>(sql, &[account, &after, &ASSISTANT, &self.limit.rows()])?;
            let mut agents: Vec<_> = stored.into_iter().map(|Json(agent)| agent).collect();
            if ASSISTANT > after.as_str() {
                agents.insert(agents.partition_point(|agent| &*agent.name < ASSISTANT), get(conn, account, ASSISTANT)?);
            }
            Ok(Page { next: self.limit.cut(&mut agents, |agent| agent.name.clone()), agents })
        })
        .await
    }
}

/// Deletes an agent, with its budget and remembered answers. Its threads stay.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Delete {
    name: Name,
}

impl Operation<Runtime> for Delete {
    const SPEC: Spec = Spec::api("agent/delete", Effect::Irreversible, Area::Agents);
    type Output = Agent;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Agent> {
        cx.commit(move |tx, account| {
            accounts::lock(tx, account)?;
            let agent = get(tx, account, &self.name)?;
            if *agent.name == *ASSISTANT {
                return Err(
                    Error::conflict("every account keeps its `assistant`").hint("change it with `murre agent update`")
                );
            } else if let Some(run) = runs::unfinished_of_agent(tx, account, &agent.name)? {
                return Err(Error::conflict(format!("agent {} has a run that is not over", quote(&agent.name)))
                    .hint(format!("wait for it, or: murre run cancel --id {run}")));
            }
            remembered::forget_agent(tx, account, &agent.name)?;
            budgets::forget_agent(tx, account, &agent.name)?;
            tx.execute("DELETE FROM agents WHERE account = $1 AND name = $2", &[account, &agent.name])?;
            Ok(agent)
        })
        .await
    }
}
