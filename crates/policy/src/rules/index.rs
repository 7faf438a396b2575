//! Finding the rules that cover a call among many, without trying each.

use std::collections::HashMap;

use super::pattern::key_of;
use super::{ALL_OTHERS, Coverage};
use crate::roles::outward;
use crate::{Facts, Item, Origin};

/// It names a rule by its place among those that it was made from.
pub struct RuleIndex {
    coverages: Vec<Coverage>,
    by_argument: HashMap<String, Pinning>,
}

/// The rules that pin one argument.
#[derive(Default)]
struct Pinning {
    by_value: HashMap<String, Vec<usize>>,
    /// Those with a pattern that is not one exact value.
    wide: Vec<usize>,
}

impl RuleIndex {
    pub fn new(coverages: Vec<Coverage>) -> Self {
        let mut by_argument = HashMap::<String, Pinning>::new();
        for (place, coverage) in coverages.iter().enumerate() {
            for (argument, patterns) in &coverage.targets {
                let Pinning { by_value, wide } = by_argument.entry(argument.clone()).or_default();
                for pattern in patterns {
                    pattern.key().map_or(&mut *wide, |key| by_value.entry(key.into()).or_default()).push(place);
                }
            }
        }
        Self { coverages, by_argument }
    }

    /// In their order.
    pub fn covering<'a>(&'a self, facts: &'a Facts) -> impl Iterator<Item = usize> + 'a {
        let pinned = facts.arguments.targets.iter().filter(|target| !target.is_from(Origin::Caller));
        let count = |lists: &Vec<&[usize]>| lists.iter().map(|list| list.len()).sum::<usize>();
        let fewest = pinned.map(|target| self.may_have(target)).min_by_key(count);
        let mut places = fewest.map_or_else(|| (0..self.coverages.len()).collect(), |lists| lists.concat());
        places.sort_unstable();
        places.dedup();
        places.into_iter().filter(|place| self.coverages[*place].check(facts).is_ok())
    }

    /// Of those that do not cover the call, the first that passes the most of its checks. This tries each.
    pub fn nearest_miss(&self, facts: &Facts) -> Option<usize> {
        let places = (0..self.coverages.len()).rev();
        let misses = places.filter_map(|place| Some((self.coverages[place].check(facts).err()?, place)));
        misses.max_by(|one, other| one.0.cmp(&other.0)).map(|(_, place)| place)
    }

    fn may_have(&self, target: &Item) -> Vec<&[usize]> {
        let key = key_of(&target.value);
        let pinnings = outward(&target.argument).chain([ALL_OTHERS]).filter_map(|path| self.by_argument.get(path));
        pinnings.flat_map(|it| [it.by_value.get(&*key), Some(&it.wide)]).flatten().map(Vec::as_slice).collect()
    }
}
