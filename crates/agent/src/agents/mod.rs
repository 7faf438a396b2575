//! Agents: instructions, a model, permitted tools, an approval level and limits.

pub mod enrolments;
mod shared;
pub mod versions;

use murre_base::db::{Conn, Json, Tx};
use murre_base::text::head;
use murre_base::{AccountId, Error, Result};
use murre_gate::accounts::{self, Cache};
use murre_gate::shares::{self, Kind};
use murre_gate::{Level, Name, TermsByTool, ToolPattern, rules};
use murre_store::{Author, Table, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::Effort;

pub const TABLE: Table = Table::new("agents", "agent").keyed_by("name").tracked(&["profile"]);

/// The agent that every account has.
pub const ASSISTANT: &str = "assistant";

/// Those that a person sets, in the order in which they are shown.
pub const FIELDS: [&str; 15] = [
    "instructions",
    "model",
    "fallback",
    "effort",
    "approval",
    "tools",
    "terms",
    "public",
    "waiting_text",
    "delegates",
    "output_schema",
    "max_steps",
    "max_seconds",
    "history_messages",
    "history_chars",
];

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    pub name: Name,
    pub instructions: String,
    /// Null for the instance's default.
    pub model: Option<String>,
    /// Null for the instance's fallback, if it has one.
    pub fallback: Option<String>,
    /// Null for the model's own default.
    pub effort: Option<Effort>,
    pub approval: Level,
    pub tools: Vec<ToolPattern>,
    /// What it adds to the terms of servers' tools.
    #[serde(default)]
    pub terms: TermsByTool,
    /// It takes everyone but its owner for an outside caller.
    #[serde(default)]
    pub public: bool,
    /// What an outside caller is told while a call waits for a yes. Null for the usual words.
    #[serde(default)]
    pub waiting_text: Option<String>,
    /// The agents that it may hand work to.
    pub delegates: Vec<Name>,
    /// A JSON Schema that its answers must fit.
    pub output_schema: Option<Map<String, Value>>,
    pub max_steps: u32,
    pub max_seconds: u32,
    /// Null for as many as `history_chars` holds.
    pub history_messages: Option<u32>,
    /// Null for as many as suit the model's window.
    pub history_chars: Option<u32>,
    /// Give it back with an edit, so as not to overwrite a newer change.
    #[serde(default)]
    pub version: i64,
    /// The admin whose agent it is, if not this account's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_by: Option<Name>,
    /// It cannot run, since whoever shares it is disabled or no longer an admin.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
}

impl Agent {
    pub fn blank(name: Name) -> Self {
        Self {
            name,
            instructions: String::new(),
            model: None,
            fallback: None,
            effort: None,
            approval: Level::default(),
            tools: Vec::new(),
            terms: TermsByTool::default(),
            public: false,
            waiting_text: None,
            delegates: Vec::new(),
            output_schema: None,
            max_steps: 50,
            max_seconds: 900,
            history_messages: None,
            history_chars: None,
            version: 0,
            shared_by: None,
            withheld: false,
        }
    }

    pub(crate) fn assistant() -> Result<Self> {
        let instructions = "You are a helpful assistant. Use your tools to look things up, and never make up a result.";
        let blank = Self::blank(ASSISTANT.to_owned().try_into()?);
        Ok(Self { instructions: instructions.into(), tools: vec![ToolPattern::everything()], ..blank })
    }

    /// The first line of its instructions, in at most 200 characters.
    pub fn summary(&self) -> &str {
        head(self.instructions.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default(), 200)
    }

    /// Only the person may steer such an agent.
    pub fn writes_unasked(&self, conn: &mut Conn, account: &AccountId) -> Result<bool> {
        let has_reach = !self.tools.is_empty() || !self.delegates.is_empty();
        Ok(has_reach && (self.approval == Level::Full || rules::any_for(conn, account, &self.name)?))
    }

    /// The first thing that this may do and `before` may not.
    pub fn wider_than(&self, before: &Agent) -> Option<&'static str> {
        let wider = [
            ("tools", !self.tools.iter().all(|new| before.tools.iter().any(|old| old.covers(new)))),
            ("terms", self.terms != before.terms),
            ("public", self.public != before.public),
            ("delegates", !self.delegates.iter().all(|new| before.delegates.contains(new))),
            // An engine has a shell of its own.
            (
                "model",
                self.model != before.model
                    && self.model.as_ref().is_some_and(|it| it.starts_with(crate::model::ENGINE)),
            ),
            ("approval", self.approval > before.approval),
            ("max_steps", self.max_steps > before.max_steps),
            ("max_seconds", self.max_seconds > before.max_seconds),
        ];
        wider.into_iter().find_map(|(field, wider)| wider.then_some(field))
    }
}

pub fn get(conn: &mut Conn, account: &AccountId, name: &str) -> Result<Agent> {
    find(conn, account, name)?.ok_or_else(|| Error::missing("agent", name).hint("`murre agent list` shows them"))
}

/// Each account's own agents. One that is shared with it is read every time, since its row is another account's.
#[derive(Default)]
pub struct Kept(Cache<String, Option<Agent>>);

impl Kept {
    /// As [`get`], for an account at this revision.
    pub fn get(&self, conn: &mut Conn, of: (&AccountId, i64), name: &str) -> Result<Agent> {
        self.own(conn, of, name)?.map_or_else(|| get(conn, of.0, name), Ok)
    }

    /// As [`of_run`].
    pub fn of_run(&self, conn: &mut Conn, of: (&AccountId, i64), name: &Name) -> Result<Agent> {
        self.own(conn, of, name)?.map_or_else(|| of_run(conn, of.0, name), Ok)
    }

    fn own(&self, conn: &mut Conn, of: (&AccountId, i64), name: &str) -> Result<Option<Agent>> {
        self.0.at(of, name.into(), || Ok(find(conn, of.0, name)?.filter(|agent| agent.shared_by.is_none())))
    }
}

/// For a run that is under way. It may outlast the share that gave it its agent, and then ends at its next step.
pub fn of_run(conn: &mut Conn, account: &AccountId, name: &Name) -> Result<Agent> {
    Ok(find(conn, account, name)?.unwrap_or_else(|| Agent { withheld: true, ..Agent::blank(name.clone()) }))
}

fn find(conn: &mut Conn, account: &AccountId, name: &str) -> Result<Option<Agent>> {
    match own(conn, account, name)? {
        None if name == ASSISTANT => Agent::assistant().map(Some),
        None => shared::find(conn, account, name),
        found => Ok(found),
    }
}

/// One that the account itself has stored.
pub fn own(conn: &mut Conn, account: &AccountId, name: &str) -> Result<Option<Agent>> {
    let row = conn.get("SELECT profile, version FROM agents WHERE account = $1 AND name = $2", &[account, &name])?;
    Ok(row.map(|(Json(agent), version)| Agent { version, ..agent }))
}

/// Refuses a change to one that is shared with the account.
pub fn check_own(conn: &mut Conn, account: &AccountId, name: &Name) -> Result<()> {
    shares::check_own(conn, account, Kind::Agent, name)
}

/// None of an agent that is gone.
pub fn terms_of(conn: &mut Conn, account: &AccountId, name: &Name) -> Result<TermsByTool> {
    Ok(find(conn, account, name)?.map(|agent| agent.terms).unwrap_or_default())
}

/// For an account that is locked.
pub fn make_public(tx: &mut Tx, account: &AccountId, name: &Name) -> Result<()> {
    let agent = get(tx, account, name)?;
    if agent.public {
        return Ok(());
    }
    save(
        &mut Writer::new(tx, account, Author::murre("opening an agent to the public")),
        Agent { public: true, ..agent },
    )
    .map(drop)
}

pub fn is_public(conn: &mut Conn, account: &AccountId, name: &Name) -> Result<bool> {
    get(conn, account, name).map(|agent| agent.public)
}

pub fn exists(conn: &mut Conn, account: &AccountId, name: &Name) -> Result<bool> {
    names(conn, account).map(|all| all.contains(name))
}

/// In all accounts, those that name a model of this provider.
pub fn count_using(conn: &mut Conn, provider: &str) -> Result<u32> {
    let mut count = 0;
    conn.each("SELECT profile FROM agents", &[], |Json::<Agent>(agent)| {
        let models = agent.model.iter().chain(&agent.fallback);
        count += u32::from(models.filter_map(|model| model.split_once('/')).any(|(named, _)| named == provider));
    })?;
    Ok(count)
}

pub fn names(conn: &mut Conn, account: &AccountId) -> Result<Vec<Name>> {
    let sql = "SELECT name FROM agents WHERE account = $1 AND name <> $2 ORDER BY name";
    let mut others: Vec<Name> = conn.all(sql, &[account, &ASSISTANT])?;
    others.extend(shared::names(conn, account)?);
    others.sort_by(|one, other| str::cmp(one, other));
    Ok([vec![ASSISTANT.to_owned().try_into()?], others].concat())
}

/// Takes a server, and each of its tools, out of the `tools` and `terms` of the account's agents.
pub fn forget_server(tx: &mut Tx, account: &AccountId, server: &str) -> Result<()> {
    let group = ToolPattern::try_from(server.to_owned())?;
    let mut store = Writer::new(tx, account, Author::murre("removing a server"));
    for mut agent in store.ask(stored)? {
        if agent.tools.iter().any(|pattern| group.covers(pattern)) || agent.terms.keys().any(|tool| group.matches(tool))
        {
            agent.tools.retain(|pattern| !group.covers(pattern));
            std::sync::Arc::make_mut(&mut agent.terms).retain(|tool, _| !group.matches(tool));
            save(&mut store, agent)?;
        }
    }
    Ok(())
}

/// Returns it with its new version.
pub fn save(store: &mut Writer, agent: Agent) -> Result<Agent> {
    store.ask(|conn, account| check_own(conn, account, &agent.name))?;
    for name in &agent.delegates {
        store.ask(|conn, account| get(conn, account, name)).map_err(|error| error.during("`delegates`"))?;
    }
    store.apply(|tx, account| {
        accounts::revise(tx, account)?;
        store_assistant(tx, account, &agent.name)?;
        versions::keep_present(tx, account, &agent.name, None)
    })?;
    let profile = profile_of(&agent)?;
    if !store.update(&TABLE, &agent.name, &[("profile", &profile)])? {
        store.add(&TABLE, &[("name", &agent.name), ("profile", &profile)])?;
    }
    let now = store.now();
    store.apply(|tx, account| versions::keep_present(tx, account, &agent.name, Some(now)))?;
    Ok(Agent { version: store.version(&TABLE, &agent.name)?, ..agent })
}

/// Gives it a row, if `name` is its. It has been there all along, so its first change is no creation.
pub fn store_assistant(tx: &mut Tx, account: &AccountId, name: &Name) -> Result<()> {
    if **name == *ASSISTANT {
        let sql = "INSERT INTO agents (account, name, profile) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        tx.execute(sql, &[account, name, &profile_of(&Agent::assistant()?)?])?;
    }
    Ok(())
}

/// A field's value, for people.
pub fn in_words(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(in_words).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| format!("{name}: {field}")).collect::<Vec<_>>().join("\n")
        }
        other => other.to_string(),
    }
}

fn profile_of(agent: &Agent) -> Result<Json<Value>> {
    let mut profile = serde_json::to_value(agent)?;
    profile.as_object_mut().map(|fields| fields.shift_remove("version"));
    Ok(Json(profile))
}

/// With `assistant` only if it has been changed.
pub fn stored(conn: &mut Conn, account: &AccountId) -> Result<Vec<Agent>> {
    let rows = conn.all("SELECT profile FROM agents WHERE account = $1", &[account])?;
    Ok(rows.into_iter().map(|Json(agent)| agent).collect())
}

/// In the order of their names: with those that are shared with the account, and without `assistant`.
pub fn stored_after(conn: &mut Conn, account: &AccountId, after: &str, most: u32) -> Result<Vec<Agent>> {
    let sql =
        "SELECT profile, version FROM agents WHERE account = $1 AND name > $2 AND name <> $3 ORDER BY name LIMIT $4";
    let rows = conn.all(sql, &[account, &after, &ASSISTANT, &most])?;
    let mut all: Vec<_> = rows.into_iter().map(|(Json(agent), version)| Agent { version, ..agent }).collect();
    for name in shared::names(conn, account)?.iter().filter(|name| ***name > *after).take(most as usize) {
        all.extend(shared::find(conn, account, name)?);
    }
    all.sort_by(|one, other| str::cmp(&one.name, &other.name));
    all.truncate(most as usize);
    Ok(all)
}
