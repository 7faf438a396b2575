//! Rules: a standing yes for one agent, tool and definition, and whether it covers a call.

mod index;
mod making;
mod pattern;
mod sentence;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use index::RuleIndex;
pub use making::Wider;
pub use pattern::Pattern;

use crate::roles::outward;
use crate::{Effect, Facts, Item, Miss, Origin};

/// As the name of an argument in `targets`: every target and amount that the rule does not name.
const ALL_OTHERS: &str = "*";
/// In place of an argument, for widening what the thread may have read.
const SOURCES: &str = "(sources)";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub id: String,
    pub coverage: Coverage,
    /// How many more calls it may cover.
    pub left_in_run: u32,
    pub left_today: u32,
}

// What a rule pins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Coverage {
    /// From an argument to the patterns that its values must fit.
    pub targets: BTreeMap<String, Vec<Pattern>>,
    /// From an argument to the most that it may be.
    pub amounts: BTreeMap<String, f64>,
    /// The links that its texts may hold, besides those that you gave.
    pub links: Vec<Pattern>,
    /// What the thread may have read: a source, all of a server as `shop/*`, or `*`.
    pub sources: BTreeSet<String>,
}

impl Rule {
    pub(crate) fn check(&self, facts: &Facts) -> Result<(), Miss> {
        self.coverage.check(facts)?;
        match (self.left_in_run, self.left_today) {
            (_, 0) => Err(Miss::UsedUpToday),
            (0, _) => Err(Miss::UsedUpInRun),
            _ => Ok(()),
        }
    }
}

impl Coverage {
    /// The first way in which the call goes beyond it.
    pub fn check(&self, facts: &Facts) -> Result<(), Miss> {
        let arguments = &facts.arguments;
        if facts.is_for_outsider() && !self.targets.values().flatten().any(|pattern| *pattern == Pattern::SENDER) {
            return Err(Miss::Outsider);
        }
        if arguments.names_no_target && !self.covers_no_target() {
            return Err(Miss::NoTarget);
        }
        if let Some(target) = arguments.targets.iter().find(|target| !self.has_target(target, facts)) {
            return Err(Miss::Target(target.argument.clone()));
        }
        let has_any_amount = self.targets.get(ALL_OTHERS).is_some_and(|patterns| patterns.contains(&Pattern::ANY));
        for amount in arguments.amounts.iter().filter(|amount| !amount.origins.contains(&Origin::Caller)) {
            let fits = match (self.amounts.get(&amount.argument), amount.value) {
                (Some(most), value) => value.is_some_and(|value| value <= *most),
                (None, value) => value.is_none() || has_any_amount,
            };
            if !fits {
                return Err(Miss::Amount(amount.argument.clone()));
            }
        }
        // To leave out the object around an amount is to leave out the amount.
        let is_given = |argument: &&String| arguments.amounts.iter().any(|amount| amount.argument == **argument);
        if let Some(missing) = self.amounts.keys().find(|argument| !is_given(argument)) {
            return Err(Miss::Amount(missing.clone()));
        }
        if let Some(link) = facts.unverified_links().find(|link| !self.links.iter().any(|pattern| pattern.fits(link))) {
            return Err(Miss::Link(link.value.clone()));
        }
        // A read hands nothing on but its address, which the rule pins.
        match facts.counted_sources().find(|source| !self.sources.iter().any(|pattern| fits_source(pattern, source))) {
            Some(source) if facts.effect != Effect::Read => Err(Miss::Source(source.into())),
            _ => Ok(()),
        }
    }

    /// A yes to deleting one thing is none to a delete that names nothing.
    fn covers_no_target(&self) -> bool {
        self.targets.values().all(|patterns| patterns.contains(&Pattern::ANY))
    }

    /// An outside caller gets nothing from a rule but what concerns themselves.
    fn has_target(&self, target: &Item, facts: &Facts) -> bool {
        let patterns = outward(&target.argument).chain([ALL_OTHERS]).find_map(|path| self.targets.get(path));
        let applies = |pattern: &&Pattern| !facts.is_for_outsider() || **pattern == Pattern::SENDER;
        target.is_from(Origin::Caller) || patterns.into_iter().flatten().filter(applies).any(|it| it.fits(target))
    }

    /// How many patterns, amounts and sources it has.
    pub fn size(&self) -> usize {
        self.targets.values().map(Vec::len).sum::<usize>() + self.amounts.len() + self.links.len() + self.sources.len()
    }
}

fn fits_source(pattern: &str, source: &str) -> bool {
    let is_in_group = |group: &str| (group.is_empty() || group.ends_with('/')) && source.starts_with(group);
    pattern == source || pattern.strip_suffix('*').is_some_and(is_in_group)
}
