//! A queue in which accounts take turns, so that one's backlog holds no other up.

use std::collections::{HashMap, VecDeque};

use crate::AccountId;

/// None is the lane of what is done for no account.
pub type Lane = Option<AccountId>;

pub struct Lanes<T> {
    items: HashMap<Lane, VecDeque<T>>,
    /// The lanes that are not empty, in the order of their turns.
    turns: VecDeque<Lane>,
}

impl<T> Default for Lanes<T> {
    fn default() -> Self {
        Self { items: HashMap::new(), turns: VecDeque::new() }
    }
}

impl<T> Lanes<T> {
    pub fn push(&mut self, lane: Lane, item: T) {
        let items = self.items.entry(lane).or_insert_with_key(|lane| {
            self.turns.push_back(lane.clone());
            VecDeque::new()
        });
        items.push_back(item);
    }

    /// The oldest item of the first lane that `may` go. That lane's next turn comes after all the others'.
    pub fn pop(&mut self, may: impl FnMut(&Lane) -> bool) -> Option<(Lane, T)> {
        let lane = self.turns.remove(self.turns.iter().position(may)?)?;
        let items = self.items.get_mut(&lane)?;
        let item = items.pop_front()?;
        if items.is_empty() {
            self.items.remove(&lane);
        } else {
            self.turns.push_back(lane.clone());
        }
        Some((lane, item))
    }

    pub fn any(&self, may: impl FnMut(&Lane) -> bool) -> bool {
        self.turns.iter().any(may)
    }

    pub fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_take_turns_and_each_keeps_its_order() {
        let mut lanes = Lanes::default();
        for item in ["a1", "a2", "a3", "b1", "c1", "c2"] {
            lanes.push(Some(item[..1].into()), item);
        }
        assert_eq!(lanes.pop(|lane| *lane == Some("c".into())), Some((Some("c".into()), "c1")));
        let rest = std::iter::from_fn(|| lanes.pop(|_| true)).map(|(_, item)| item);
        assert_eq!(rest.collect::<Vec<_>>(), ["a1", "b1", "c2", "a2", "a3"]);
        assert!(lanes.is_empty());
    }
}
