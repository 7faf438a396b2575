//! Which tools the model is shown. Of many, it gets the everyday ones and `murre/find_tools` for the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use murre_base::Result;
use murre_base::search::words;
use murre_base::text::{head, shorten};
use murre_gate::approvals::PROPOSE;
use murre_gate::{Area, Context, Effect, Labelled, Operation, Sources, Spec, Tool, ToolPattern};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Runtime;
use crate::fold::READ_ON;
use crate::model::{FRAMING_BYTES, Turn};

const FIND: &str = "murre_find_tools";

/// Up to this many of the servers' tools, and bytes of definitions, all are shown.
const MANY: (usize, usize) = (64, 48 << 10);
const EVERYDAY: (usize, usize) = (40, 6 << 10);
/// Of those that were found or called, the newest stay.
pub const LOADED: usize = 64;
/// Limit: Tools in one request to a model.
/// OpenAI takes no more.
const MOST: usize = 128;
const FOUND: usize = 8;
const PREFIX_BYTES: usize = 5;

pub struct Shown {
    pub tools: Vec<Arc<Tool>>,
    /// What to tell the model of those that it is not shown.
    pub rest: Option<String>,
}

pub fn all(all: &[Arc<Tool>]) -> Shown {
    Shown {
        tools: all.iter().filter(|tool| ![FIND, PROPOSE].contains(&tool.alias.as_str())).cloned().collect(),
        rest: None,
    }
}

/// `all` is what the agent may use, and `patterns` how the person named those. The definitions fit in `room` bytes,
/// unless a single tool that the model has asked for does not. `so_far` is what summarized turns called, and the later turns.
pub fn shown(
    all: &[Arc<Tool>],
    patterns: &[ToolPattern],
    so_far: (&[String], &[Turn]),
    room: usize,
    has_cut: bool,
) -> Shown {
    let (helpers, usable): (Vec<_>, Vec<_>) = all.iter().partition(|tool| tool.area == Area::Prompt);
    let helper = |alias: &str| helpers.iter().copied().find(|tool| tool.alias == alias);
    let (built_in, granted): (Vec<_>, Vec<_>) = usable.iter().copied().partition(|tool| tool.is_built_in());
    let are_many = granted.len() > MANY.0 || granted.iter().map(|tool| tool.bytes).sum::<usize>() > MANY.1;
    let mut tools = if are_many { everyday(&granted, patterns, EVERYDAY.1) } else { granted };
    let mut rest = None;
    let is_common =
        |tool: &&Arc<Tool>| !tool.traits.is_rare || patterns.iter().any(|pattern| pattern.singles_out(&tool.name));
    tools.extend(built_in.into_iter().filter(is_common));
    let is_tight = size(&tools) + size(&helpers) > room;
    let room = room.saturating_sub(size(&[FIND, READ_ON].into_iter().filter_map(helper).collect::<Vec<_>>()));
    if is_tight && size(&tools) > room {
        // The other half is for those that the model loads.
        tools = everyday(&tools, patterns, room / 2);
    }
    let are_all_shown = tools.len() == usable.len();
    let can_plan = |tools: &[&Arc<Tool>]| tools.iter().any(|tool| tool.effect == Effect::Write) && !is_tight;
    let could_plan = can_plan(&tools);
    tools.extend(helper(PROPOSE).filter(|_| could_plan));
    if !are_all_shown {
        let others: HashMap<_, _> = (usable.iter().copied())
            .filter(|tool| tools.iter().all(|shown| shown.alias != tool.alias))
            .map(|tool| (tool.alias.as_str(), tool))
            .collect();
        rest = Some(overview(others.values().copied()));
        let left = room.saturating_sub(size(&tools));
        tools.extend(helper(FIND));
        tools.extend(loaded(so_far, &others, LOADED.min(MOST.saturating_sub(tools.len() + 2)), left));
        tools.extend(helper(PROPOSE).filter(|_| !could_plan && can_plan(&tools)));
    }
    if has_cut {
        tools.extend(helper(READ_ON));
    }
    Shown { tools: tools.into_iter().cloned().collect(), rest }
}

fn size(tools: &[&Arc<Tool>]) -> usize {
    tools.iter().map(|tool| tool.bytes + FRAMING_BYTES).sum()
}

/// Tools that the person named one by one, then whole servers and whole services, from the smallest up.
fn everyday<'a>(usable: &[&'a Arc<Tool>], patterns: &[ToolPattern], room: usize) -> Vec<&'a Arc<Tool>> {
    let (named, others): (Vec<_>, Vec<_>) =
        usable.iter().copied().partition(|tool| patterns.iter().any(|pattern| pattern.names(&tool.name)));
    let bytes = |tools: &[&Arc<Tool>]| size(tools) + tools[0].guidance.as_ref().map_or(0, |text| text.len());
    let mut groups: Vec<_> = others.chunk_by(|one, other| one.group() == other.group()).collect();
    groups.sort_by_key(|group| (group[0].is_built_in(), bytes(group)));
    let mut picked = Vec::new();
    let mut used = 0;
    for tools in named.chunks(1).chain(groups) {
        if picked.len() + tools.len() <= EVERYDAY.0 && used + bytes(tools) <= room {
            picked.extend(tools);
            used += bytes(tools);
        }
    }
    picked
}

/// In the order of their loading, so that the list only grows at its end.
fn loaded<'a>(
    (called, turns): (&[String], &[Turn]),
    others: &HashMap<&str, &'a Arc<Tool>>,
    most: usize,
    mut room: usize,
) -> Vec<&'a Arc<Tool>> {
    // One entry for each reply and each search.
    let mut searches = HashSet::new();
    let mut used: Vec<Vec<_>> = vec![called.iter().filter_map(|name| others.get(name.as_str()).copied()).collect()];
    for turn in turns {
        match turn {
            Turn::Assistant(said) => {
                searches.extend(said.calls.iter().filter(|call| call.name == FIND).map(|call| &call.id));
                used.push(said.calls.iter().filter_map(|call| others.get(call.name.as_str()).copied()).collect());
            }
            // The names come first, and so outlast a result's being cut.
            Turn::Result(result) if searches.contains(&result.call) => {
                let names = result.text.split(']').next().unwrap_or_default().split('"');
                used.push(names.filter_map(|name| others.get(name).copied()).collect());
            }
            _ => {}
        }
    }
    let mut newest = HashSet::new();
    for tool in used.iter().rev().flatten() {
        if newest.len() < most && (size(&[tool]) <= room || newest.is_empty()) && newest.insert(&tool.alias) {
            room = room.saturating_sub(size(&[tool]));
        }
    }
    used.iter().flatten().copied().filter(|tool| newest.remove(&tool.alias)).collect()
}

/// A service's tools are named, since a model does not look for what it cannot guess is there. A server's are counted.
fn overview<'a>(others: impl Iterator<Item = &'a Arc<Tool>>) -> String {
    let mut by_group = BTreeMap::<_, Vec<_>>::new();
    others.for_each(|tool| by_group.entry((tool.is_built_in(), tool.group())).or_default().push(tool));
    let mut groups = Vec::new();
    for ((is_built_in, group), tools) in by_group {
        let mut verbs: Vec<_> = tools.iter().map(|tool| tool.verb()).collect();
        verbs.sort_unstable();
        groups.push(format!("{group} ({})", if is_built_in { verbs.join(" ") } else { verbs.len().to_string() }));
    }
    format!(
        "You have more tools than you are shown. Load them with {FIND}. They are in: {}",
        shorten(&groups.join(", "), 2000)
    )
}

/// Finds tools that you are not shown, and loads them. You can call them from your next step on.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Find {
    /// Words for what the tool does, or its name.
    query: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Found {
    loaded: Vec<String>,
    /// How many more fit the query less well.
    more: usize,
}

impl Labelled for Found {
    fn sources(&self) -> Sources {
        Sources::NONE
    }
}

impl Operation<Runtime> for Find {
    const SPEC: Spec = Spec::model("murre/find_tools", Effect::Read, Area::Prompt);
    type Output = Found;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Found> {
        let gate = cx.gate().clone();
        let acting = cx.acting()?.clone();
        let mut tools = cx.read(move |conn, _| gate.offered(conn, &acting)).await?;
        tools.retain(|tool| tool.area != Area::Prompt);
        let mut loaded = ranked(&tools, head(&self.query, 500));
        let more = loaded.len().saturating_sub(FOUND);
        loaded.truncate(FOUND);
        Ok(Found { loaded, more })
    }
}

/// A word counts for more in a name than in a description, and the fewer tools have it.
fn ranked(tools: &[Arc<Tool>], query: &str) -> Vec<String> {
    let described: Vec<_> =
        tools.iter().map(|tool| (stems(&tool.name), stems(head(&tool.description, 2000)))).collect();
    let mut scores = vec![0.0; tools.len()];
    for word in stems(query) {
        let weight = |(name, description): &(HashSet<_>, HashSet<_>)| {
            if holds(name, &word) { 3.0 } else { f64::from(holds(description, &word)) }
        };
        let holders = described.iter().filter(|tool| weight(tool) > 0.0).count();
        let rarity = (1.0 + tools.len() as f64 / holders.max(1) as f64).ln();
        scores.iter_mut().zip(&described).for_each(|(score, tool)| *score += weight(tool) * rarity);
    }
    let is_named =
        |tool: &Tool| query.split([' ', ',']).any(|word| [&tool.alias, &tool.name, tool.verb()].contains(&word));
    let mut found: Vec<_> = tools.iter().zip(scores).filter(|(_, score)| *score > 0.0).collect();
    found.sort_by_key(|(tool, score)| (!is_named(tool), Reverse((score * 1000.0) as u64), tool.alias.len()));
    found.into_iter().map(|(tool, _)| tool.alias.clone()).collect()
}

/// A long word also finds those that begin with it, as `remind` does `reminder`.
fn holds(stems: &HashSet<String>, word: &str) -> bool {
    stems.contains(word) || (word.len() >= PREFIX_BYTES && stems.iter().any(|stem| stem.starts_with(word)))
}

/// `listInvoices` has `list` and `invoic`, as `invoicing` has.
fn stems(text: &str) -> HashSet<String> {
    let mut spaced = String::new();
    for c in text.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    let stem = |word: String| {
        let cut = ["ies", "ing", "ed", "es", "s", "e", "y"].iter().find_map(|ending| word.strip_suffix(ending));
        cut.filter(|stem| stem.len() >= 3).unwrap_or(&word).to_owned()
    };
    words(&spaced).map(stem).collect()
}
