//! The `agent` group, but for `agent/ask`.

use murre_base::db::Conn;
use murre_base::text::quote;
use murre_base::{AccountId, Error, Result};
use murre_billing::budgets;
use murre_gate::paging::{self, Cursor, Limit};
use murre_gate::{Area, Context, Effect, Name, Operation, Operations, Spec, rules, tokens};
use murre_store::Writer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PERSON_ONLY;
use super::profile::Profile;
use crate::agents::{self, ASSISTANT, Agent, TABLE, enrolments, get, save, versions};
use crate::runs;
use crate::runs::working::{self, Working};
use crate::{Runtime, rooms, schedules};

/// Limit: Agents of an account.
pub(super) const AGENTS: u32 = 1000;

pub fn operations() -> Operations<Runtime> {
    Operations::default()
        .with::<Create>()
        .with::<Update>()
        .with::<Get>()
        .with::<List>()
        .with::<Delete>()
        .with::<super::sharing::Share>()
        .with::<super::sharing::Duplicate>()
        .with::<super::preview::Preview>()
        .with::<enrolments::Expose>()
        .with::<enrolments::Withdraw>()
        .with::<enrolments::List>()
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Saved {
    #[serde(flatten)]
    pub agent: Agent,
    /// Of each entry of `tools` that matches no tool. It is saved all the same, since its server may come later.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// Makes an agent.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Create(Profile);

impl Operation<Runtime> for Create {
    const SPEC: Spec = Spec::api_and_mcp("agent/create", Effect::Local, Area::Agents);
    type Output = Saved;

    async fn call(mut self, runtime: &Runtime, cx: &Context) -> Result<Saved> {
        let warnings = self.0.check(cx).await?;
        let blank = Agent::blank(self.0.name.clone());
        let agent = self.0.applied_to(&blank, runtime, cx.is_person())?;
        let runtime = runtime.clone();
        cx.change(move |store| Ok(Saved { agent: add(&runtime, store, agent)?, warnings })).await
    }
}

pub(super) fn add(runtime: &Runtime, store: &mut Writer, agent: Agent) -> Result<Agent> {
    let account = store.account();
    if get(store.conn(), account, &agent.name).is_ok() {
        return Err(Error::conflict(format!("there is already an agent {}", quote(&agent.name)))
            .hint("change it with `murre agent update`"));
    } else if store.count(&TABLE)? >= AGENTS {
        return Err(Error::invalid("an account has at most 1,000 agents"));
    }
    // What an earlier release left behind, or what was made during the deletion, may name a former agent.
    close_ways_in(runtime, store, &agent.name, &deleted(&agent.name))?;
    save(store, agent)
}

/// Changes what is given of an agent. It holds from each run's next step.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Update(Profile);

impl Operation<Runtime> for Update {
    const SPEC: Spec = Spec::api_and_mcp("agent/update", Effect::Local, Area::Agents);
    type Output = Saved;

    async fn call(mut self, runtime: &Runtime, cx: &Context) -> Result<Saved> {
        let warnings = self.0.check(cx).await?;
        let runtime = runtime.clone();
        let by_person = cx.is_person();
        let over_mcp = cx.is_over_mcp();
        cx.change(move |store| {
            let account = store.account();
            let before = get(store.conn(), account, &self.0.name)?;
            store.check_version(&TABLE, &self.0.name, self.0.version)?;
            let agent = self.0.applied_to(&before, &runtime, by_person)?;
            let switches = (&agent.model, &agent.fallback) != (&before.model, &before.fallback);
            let steers = switches
                || (&agent.instructions, &agent.output_schema) != (&before.instructions, &before.output_schema)
                || agent.waiting_text != before.waiting_text;
            if steers && !by_person && before.writes_unasked(store.conn(), account)? {
                let message = "this token cannot change the instructions or model of an agent that writes unasked";
                return Err(Error::forbidden(message).hint(PERSON_ONLY));
            } else if switches && over_mcp {
                must_be_idle(store.conn(), account, &agent)?;
            }
            Ok(Saved { agent: save(store, agent)?, warnings })
        })
        .await
    }
}

fn must_be_idle(conn: &mut Conn, account: &AccountId, agent: &Agent) -> Result<()> {
    runs::unfinished_of_agent(conn, account, &agent.name)?.map_or(Ok(()), |run| {
        Err(Error::conflict(format!("agent {} has a run that is not over", quote(&agent.name)))
            .hint(format!("wait for it, or: murre run cancel --id {run}")))
    })
}

/// Shows an agent.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Get {
    name: Name,
    /// Shows its draft.
    #[serde(default)]
    #[schemars(extend("x-api-only" = true))]
    draft: bool,
}

impl Operation<Runtime> for Get {
    const SPEC: Spec = Spec::api_and_mcp("agent/get", Effect::Read, Area::Agents);
    type Output = Agent;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Agent> {
        cx.read(move |conn, account| {
            let agent = get(conn, account, &self.name)?;
            if self.draft { versions::existing_draft(conn, account, &agent) } else { Ok(agent) }
        })
        .await
    }
}

/// Lists the account's agents, with what each is working on.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    #[serde(default, skip_serializing_if = "Limit::is_unset")]
    pub limit: Limit,
    pub cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    #[serde(flatten)]
    pub agent: Agent,
    pub working: Vec<Working>,
}

#[derive(Serialize, JsonSchema)]
pub struct Page {
    pub agents: Vec<Listed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Cursor>,
}

impl Operation<Runtime> for List {
    const SPEC: Spec = Spec::api_and_mcp("agent/list", Effect::Read, Area::Agents);
    type Output = Page;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Page> {
        let after: String = paging::after(&self.cursor, "")?;
        cx.read(move |conn, account| {
            let mut agents = agents::stored_after(conn, account, &after, self.limit.rows())?;
            if ASSISTANT > after.as_str() {
                agents.insert(agents.partition_point(|agent| &*agent.name < ASSISTANT), get(conn, account, ASSISTANT)?);
            }
            let next = self.limit.cut(&mut agents, |agent| agent.name.clone());
            let all = working::newest(conn, account)?;
            let listed =
                |agent: Agent| Listed { working: working::such_that(&all, |it| it.agent == agent.name), agent };
            Ok(Page { agents: agents.into_iter().map(listed).collect(), next })
        })
        .await
    }
}

/// Moves an agent to the trash, and deletes its budget, rules, knowledge, webhooks and earlier versions.
/// Tokens lose it, and its schedules are turned off. Its threads stay.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    name: Name,
}

impl Operation<Runtime> for Delete {
    const SPEC: Spec = Spec::api("agent/delete", Effect::Irreversible, Area::Agents);
    type Output = Agent;

    async fn call(self, runtime: &Runtime, cx: &Context) -> Result<Agent> {
        let runtime = runtime.clone();
        cx.change(move |store| delete(&runtime, store, &self.name)).await
    }
}

pub fn delete(runtime: &Runtime, store: &mut Writer, name: &Name) -> Result<Agent> {
    let agent = store.ask(|conn, account| get(conn, account, name))?;
    check_deletable(store, &agent)?;
    leave_delegates(store, name)?;
    forget(runtime, store, name, &deleted(name))?;
    store.delete(&TABLE, name)?;
    store.apply(murre_gate::accounts::revise)?;
    super::sharing::follow(runtime, store, name)?;
    Ok(agent)
}

/// A later agent of this name must not come into its place.
pub(super) fn leave_delegates(store: &mut Writer, agent: &Name) -> Result<()> {
    for mut other in store.ask(agents::stored)? {
        if other.delegates.contains(agent) {
            other.delegates.retain(|name| name != agent);
            save(store, other)?;
        }
    }
    Ok(())
}

pub(super) fn check_deletable(store: &mut Writer, agent: &Agent) -> Result<()> {
    let account = store.account();
    agents::check_own(store.conn(), account, &agent.name)?;
    if *agent.name == *ASSISTANT {
        return Err(Error::conflict("every account keeps its `assistant`").hint("change it with `murre agent update`"));
    } else if let Some(room) = rooms::with_member(store.conn(), account, &agent.name)? {
        return Err(Error::conflict(format!("agent {} is in the room {}", quote(&agent.name), quote(&room)))
            .hint("take it out with `murre room update`"));
    }
    must_be_idle(store.conn(), account, agent)
}

/// The usual cause to [`forget`] an agent.
pub(super) fn deleted(agent: &Name) -> String {
    format!("the agent {} was deleted", quote(agent))
}

/// Drops all that other features keep for the name. No undo brings that back. The notices of it give the `cause`.
pub(super) fn forget(runtime: &Runtime, store: &mut Writer, agent: &Name, cause: &str) -> Result<()> {
    close_ways_in(runtime, store, agent, cause)?;
    store.apply(|tx, account| {
        enrolments::forget_agent(tx, account, agent)?;
        rules::forget_agent(tx, account, agent)?;
        budgets::forget_agent(tx, account, agent)
    })
}

/// Ends all that would start a run of whichever agent has this name.
fn close_ways_in(runtime: &Runtime, store: &mut Writer, agent: &Name, cause: &str) -> Result<()> {
    store.apply(|tx, account| tokens::forget_agent(tx, account, agent))?;
    schedules::forget_agent(store, agent, cause)?;
    store.apply(|tx, account| (runtime.hooks.forget_agent)(tx, account, agent, cause))
}
