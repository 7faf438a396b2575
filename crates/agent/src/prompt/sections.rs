//! What prompts say of the person: their name, and what the services add, such as memory and skills.

use std::collections::BTreeMap;
use std::sync::Arc;

use murre_base::db::Conn;
use murre_base::{AccountId, Result};
use murre_gate::tokens::{self, Bearer};
use murre_gate::{ActingRun, Name, PromptLine, PromptSection, Tool, accounts};
use serde::Deserialize;

use crate::model::Turn;
use crate::{SectionsOf, threads};

/// What the first account is called until the person gives a name.
pub const UNNAMED: &str = "owner";

pub struct Sections {
    features: &'static [SectionsOf],
    cached: accounts::Cache<(), Arc<[PromptSection]>>,
}

impl Sections {
    pub fn new(features: &'static [SectionsOf]) -> Self {
        Self { features, cached: accounts::Cache::default() }
    }

    /// Those for a run that may use these tools. Someone who need not be the person gets nothing that no tool gives.
    pub fn shown(&self, conn: &mut Conn, acting: &ActingRun, tools: &[Arc<Tool>]) -> Result<Vec<PromptSection>> {
        let all = self.all(conn, (&acting.account, acting.revision))?;
        let shows_personal = acting.outsider.is_none()
            && all.iter().any(|section| section.for_tool.is_none())
            && !threads::may_reach_others(conn, &acting.thread)?
            // A schedule's thread is Murre's own, but its runs name whoever made the schedule.
            && !tokens::is_for_agents(conn, Bearer::token_in(&acting.begun_by))?;
        let is_shown = |section: &&PromptSection| {
            let has_tool = |name| tools.iter().any(|tool| tool.name == name);
            section.for_agent.as_ref().map_or(acting.outsider.is_none(), |agent| *agent == acting.agent)
                && section.for_tool.map_or(shows_personal, has_tool)
        };
        Ok(all.iter().filter(is_shown).cloned().collect())
    }

    /// The names of those that come with the agent's own sections.
    pub fn tools_given(&self, conn: &mut Conn, of: (&AccountId, i64), agent: &Name) -> Result<Vec<&'static str>> {
        let all = self.all(conn, of)?;
        Ok(all.iter().filter(|it| it.for_agent.as_ref() == Some(agent)).filter_map(|it| it.for_tool).collect())
    }

    fn all(&self, conn: &mut Conn, (account, revision): (&AccountId, i64)) -> Result<Arc<[PromptSection]>> {
        self.cached.at((account, revision), (), || {
            let mut all = Vec::new();
            let name = accounts::find(conn, account.as_str())?.name;
            if *name != *UNNAMED {
                all.push(PromptSection::new(format!("The person whom you work for is called {name}."), None));
            }
            for sections_of in self.features {
                all.extend(sections_of(conn, account)?);
            }
            Ok(all.into())
        })
    }
}

/// The sections' texts. They correct what `turns` show of an item that was changed or deleted afterwards.
///
/// If the turns are `all_shown`, an item that is still as the model saved it there is left out. So saving one leaves
/// the prompt's beginning as it was. The item joins its section when that turn leaves the prompt.
pub fn texts(sections: &[PromptSection], tools: &[Arc<Tool>], turns: &[Turn], all_shown: bool) -> Vec<String> {
    let text = |section: &PromptSection| {
        let Some(group) = section.list_of else { return Some(section.text.clone()) };
        let mut seen = versions_seen(group, tools, turns);
        let mut lines = String::new();
        for PromptLine { text, id, version } in section.lines.iter() {
            match seen.remove(id).map(|seen| seen == Some(*version)) {
                Some(true) if all_shown => {}
                Some(false) => lines += &format!("\n{text} (This is newer than what this thread shows of it.)"),
                _ => lines += &format!("\n{text}"),
            }
        }
        for id in seen.into_iter().filter_map(|(id, version)| version.and(Some(id))) {
            lines +=
                &format!("\n[{id}] (Deleted since this thread saved it. Do not rely on it, or save it again unasked.)");
        }
        (!lines.is_empty()).then(|| format!("{}{lines}", section.text))
    };
    sections.iter().filter_map(text).collect()
}

#[derive(Deserialize)]
struct Item {
    #[serde(alias = "deleted")]
    id: i64,
    version: Option<i64>,
    /// It is in no section until the person accepts it.
    #[serde(default)]
    proposed: bool,
}

/// Of each item of a service, by its id, what the newest result about it says. One that was deleted has none.
fn versions_seen(group: &str, tools: &[Arc<Tool>], turns: &[Turn]) -> BTreeMap<i64, Option<i64>> {
    let own: Vec<_> = tools.iter().filter(|tool| tool.is_built_in() && tool.group() == group).collect();
    let mut calls = &[][..];
    let mut seen = BTreeMap::new();
    for turn in turns {
        match turn {
            Turn::Assistant(said) => calls = &said.calls[..],
            Turn::Result(result) => {
                let call = calls.iter().find(|call| call.id == result.call);
                if call.is_some_and(|call| own.iter().any(|tool| tool.alias == call.name))
                    && let Some(Ok(Item { id, version, proposed: false })) =
                        serde_json::Deserializer::from_str(&result.text).into_iter().next()
                {
                    seen.insert(id, version);
                }
            }
            _ => {}
        }
    }
    seen
}
