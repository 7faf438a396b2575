//! Declaring a table of an account's things.

use murre_base::Result;
use murre_base::db::{Param, Value};

/// A table whose rows have an `account`, and an `id` unless it says otherwise.
pub struct Table {
    pub name: &'static str,
    /// What one row is called, such as "note".
    pub noun: &'static str,
    pub(crate) key: &'static str,
    /// The condition for a row to be the account's.
    pub(crate) scope: &'static str,
    /// Empty if it keeps no history.
    pub(crate) tracked: &'static [&'static str],
    pub(crate) known_by: Option<&'static str>,
    pub(crate) is_numerous: bool,
}

const OWN: &str = "account = $1";

impl Table {
    pub const fn new(name: &'static str, noun: &'static str) -> Self {
        Self { name, noun, key: "id", scope: OWN, tracked: &[], known_by: None, is_numerous: false }
    }

    pub const fn keyed_by(self, key: &'static str) -> Self {
        Self { key, ..self }
    }

    /// For rows that have no `account` of their own. `scope` finds it in their parent, and compares it with `$1`.
    pub const fn scoped_by(self, scope: &'static str) -> Self {
        Self { scope, ..self }
    }

    /// Keeps the history of these columns: all that a row is made again from, but `account` and its key. The table
    /// needs a `version`, and a [`Kind`](crate::Kind).
    pub const fn tracked(self, tracked: &'static [&'static str]) -> Self {
        Self { tracked, ..self }
    }

    /// People know a row by this column, and not by its key. No two rows have one name, and none begins with a slash.
    pub const fn known_by(self, column: &'static str) -> Self {
        Self { known_by: Some(column), ..self }
    }

    /// For a tracked table of which an account may have thousands of rows: checking its limit does not count them.
    /// Every row must be added through a [`Writer`](crate::Writer).
    pub const fn numerous(self) -> Self {
        Self { is_numerous: true, ..self }
    }

    /// The key that an entry's `item` stands for.
    pub fn key_of(&self, item: &str) -> Key {
        if self.key == "id" { Key::Id(item.parse().unwrap_or(-1)) } else { Key::Name(item.into()) }
    }

    pub(crate) fn has_account(&self) -> bool {
        self.scope == OWN
    }

    /// Both databases merge the inner query into the outer one, so it costs nothing.
    pub(crate) fn select(&self, columns: &str, rest: &str) -> String {
        let Self { name, scope, .. } = self;
        format!("SELECT {columns} FROM (SELECT * FROM {name} WHERE {scope}) AS {name} {rest}")
    }
}

pub enum Key {
    Id(i64),
    Name(String),
}

impl Param for Key {
    fn to_value(&self) -> Result<Value<'_>> {
        match self {
            Key::Id(id) => id.to_value(),
            Key::Name(name) => name.to_value(),
        }
    }
}
