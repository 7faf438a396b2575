//! Names that people give, and the patterns that say which tools an agent may use.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use murre_base::db::{FromValue, Param, Value};
use murre_base::text::quote;
use murre_base::{Error, Result};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// The name of an account, agent or token: one line of 1 to 64 characters, without the space around it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let name = text.trim();
        if !(1..=64).contains(&name.chars().count()) || name.contains(char::is_control) {
            return Err(Error::invalid("expected one line of 1 to 64 characters"));
        }
        Ok(Self(name.into()))
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl JsonSchema for Name {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Name".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "minLength": 1, "maxLength": 64 })
    }
}

impl Param for Name {
    fn to_value(&self) -> Result<Value<'_>> {
        self.0.to_value()
    }
}

impl FromValue for Name {
    fn from_value(value: Value<'_>) -> Result<Self> {
        String::from_value(value).map(Self)
    }
}

/// `*`, `group` or `group/verb`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct ToolPattern(String);

impl ToolPattern {
    pub fn everything() -> Self {
        Self("*".into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// `tool` is its name, as `group/verb`.
    pub fn matches(&self, tool: &str) -> bool {
        let is_its_group = |rest: &str| rest.starts_with('/') && !self.0.contains('/');
        self.0 == "*" || tool.strip_prefix(&*self.0).is_some_and(|rest| rest.is_empty() || is_its_group(rest))
    }

    /// Whether it is this very tool's name.
    pub fn names(&self, tool: &str) -> bool {
        self.0 == tool
    }

    /// Whether it is this tool's name, or its group's.
    pub fn singles_out(&self, tool: &str) -> bool {
        self.0 != "*" && self.matches(tool)
    }

    pub fn touches(&self, group: &str) -> bool {
        self.0 == "*" || self.0.split('/').next() == Some(group)
    }

    /// Whether this permits all that `other` does.
    pub fn covers(&self, other: &ToolPattern) -> bool {
        self.matches(&other.0)
    }
}

impl TryFrom<String> for ToolPattern {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let (group, verb) = text.split_once('/').map_or((text.as_str(), None), |(group, verb)| (group, Some(verb)));
        let fits = is_group(group) && verb.is_none_or(|verb| (1..=256).contains(&verb.len()) && !verb.ends_with('*'));
        if text != "*" && !fits {
            return Err(Error::invalid(format!(
                "{} is not `*`, a group such as `shop`, or `group/verb`",
                quote(&text)
            )));
        }
        Ok(Self(text))
    }
}

/// Whether `name` can name a server or service: 1 to 32 lowercase letters, digits, `_` or `-`, starting with a letter.
pub fn is_group(name: &str) -> bool {
    name.len() <= 32
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_' || c == '-')
}
