//! Patterns: the values that a rule lets an argument have. Each is matched against a parsed value.

use std::borrow::Cow;
use std::fmt;

use murre_base::text::shorten;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::values::site::Site;
use crate::values::{command, is_inside, is_plain_path, mail};
use crate::{Item, Origin};

/// Anyone can have an address here, so all of one is never offered.
const OPEN_DOMAINS: &str = "aol.com gmail.com gmx.com gmx.de googlemail.com hotmail.com icloud.com live.com mail.com \
    me.com outlook.com proton.me protonmail.com qq.com web.de yahoo.com yandex.ru";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "serde_json::Value", into = "String")]
pub struct Pattern(Form);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Form {
    Any,
    Contacts,
    Sender,
    Domain(String),
    Site(Site),
    /// With its last slash.
    Folder(String),
    /// As it was written, and its words.
    Command(String, Vec<String>),
    Value(String),
    /// It begins or ends with a star, and yet is none of the above. It stands for itself alone.
    Mistyped(String),
}

impl Pattern {
    pub const ANY: Self = Self(Form::Any);
    pub const CONTACTS: Self = Self(Form::Contacts);
    pub const SENDER: Self = Self(Form::Sender);

    /// This very value, even if it reads like a pattern.
    pub fn exactly(value: &str) -> Self {
        Self(Form::Value(value.into()))
    }

    /// What is no other pattern is a value. So is all that follows a first `=`.
    pub fn parse(text: &str) -> Self {
        let domain = text.strip_prefix("*@").filter(|domain| mail::is_domain(domain));
        let folder = text.strip_suffix('*').filter(|folder| folder.ends_with('/') && is_plain_path(folder));
        let first_words = text.strip_suffix(" *").and_then(|start| Some((start, command::words(start)?)));
        Self(if let Some(value) = text.strip_prefix('=') {
            Form::Value(value.into())
        } else if let Some(named) =
            [Self::ANY, Self::CONTACTS, Self::SENDER].into_iter().find(|it| it.to_string() == text)
        {
            named.0
        } else if let Some(domain) = domain {
            Form::Domain(domain.to_ascii_lowercase())
        } else if let Some(site) = Site::parse(text) {
            Form::Site(site)
        } else if let Some(folder) = folder {
            Form::Folder(folder.into())
        } else if let Some((start, words)) = first_words {
            Form::Command(start.into(), words)
        } else if text.starts_with('*') || text.ends_with('*') {
            Form::Mistyped(text.into())
        } else {
            Form::Value(text.into())
        })
    }

    pub fn fits(&self, item: &Item) -> bool {
        let value = &item.value;
        match &self.0 {
            Form::Any => true,
            Form::Contacts => item.is_from(Origin::Contacts),
            Form::Sender => item.is_from(Origin::Sender),
            Form::Domain(domain) => mail::domain(value).as_ref() == Some(domain),
            // `deploy.sh` reads like a site, whose addresses may hold a shell's operators.
            Form::Site(site) if is_command(item) => Site::parse(value).as_ref() == Some(site) && !value.contains('*'),
            Form::Site(site) => site.has(value),
            Form::Folder(folder) => is_inside(folder, value),
            Form::Mistyped(exact) => exact == value,
            Form::Command(_, first) => {
                command::chain(value).is_some_and(|chain| chain.iter().all(|words| words.starts_with(first)))
            }
            Form::Value(exact) => {
                exact == value || mail::address(exact).is_some_and(|it| mail::address(value) == Some(it))
            }
        }
    }

    /// Whether it stands for one value alone.
    pub fn is_exact(&self) -> bool {
        matches!(self.0, Form::Value(_) | Form::Mistyped(_))
    }

    /// Of an exact one: what it has in common with each value that it fits, by [`key_of`].
    pub(super) fn key(&self) -> Option<Cow<'_, str>> {
        if let Form::Value(exact) | Form::Mistyped(exact) = &self.0 { Some(key_of(exact)) } else { None }
    }

    /// Whether it begins or ends with a star that stands for nothing but itself, as a mistyped pattern does.
    pub(super) fn has_stray_star(&self) -> bool {
        matches!(self.0, Form::Mistyped(_))
    }

    /// Those that the item fits, from the narrowest to `*`.
    pub(super) fn around(item: &Item) -> Vec<Self> {
        let value = item.value.as_str();
        let mut forms = vec![Form::Sender, Form::Contacts];
        if let Some(domain) = mail::domain(value) {
            forms.extend(OPEN_DOMAINS.split(' ').all(|open| open != domain).then_some(Form::Domain(domain)));
        } else if let Some(site) = Site::of(value).filter(|_| value.contains('/') || value.starts_with("www.")) {
            forms.push(Form::Site(site.whole()));
        } else if let Some(words) =
            command::chain(value).and_then(|all| all.into_iter().next()).filter(|_| is_command(item))
        {
            let is_name =
                |word: &&String| word.starts_with(char::is_alphabetic) && !word.contains([' ', '.', '/', '=']);
            let named = words.iter().take(2).take_while(is_name).count();
            forms.extend((1..=named).rev().map(|count| Self::parse(&format!("{} *", words[..count].join(" "))).0));
        } else if let Some((folder, _)) = value.rsplit_once('/').filter(|(folder, _)| !folder.is_empty()) {
            forms.push(Self::parse(&format!("{folder}/*")).0);
        }
        forms.into_iter().chain([Form::Any]).map(Self).filter(|wider| !wider.is_exact() && wider.fits(item)).collect()
    }

    /// As the end of "`to` is …".
    pub fn in_words(&self) -> String {
        match &self.0 {
            Form::Any => "anything".into(),
            Form::Contacts => "one of your contacts".into(),
            Form::Sender => "the verified sender who began the thread".into(),
            Form::Domain(domain) => format!("any address at {domain}"),
            Form::Site(site) => format!("any page on {}", site.to_string().trim_end_matches('/')),
            Form::Folder(folder) => format!("anything in {folder}"),
            Form::Command(start, _) => format!("any simple command that begins with “{start}”"),
            Form::Value(value) | Form::Mistyped(value) => format!("“{}”", shorten(value, 120)),
        }
    }
}

pub(super) fn key_of(value: &str) -> Cow<'_, str> {
    mail::address(value).map_or(value.into(), Cow::Owned)
}

fn is_command(item: &Item) -> bool {
    let argument = item.argument.to_lowercase();
    ["command", "cmd"].iter().any(|name| argument.contains(name))
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Any => f.write_str("*"),
            Form::Contacts => f.write_str("contacts"),
            Form::Sender => f.write_str("sender"),
            Form::Domain(domain) => write!(f, "*@{domain}"),
            Form::Site(site) => write!(f, "{site}*"),
            Form::Folder(folder) => write!(f, "{folder}*"),
            Form::Command(start, _) => write!(f, "{start} *"),
            Form::Mistyped(text) => f.write_str(text),
            Form::Value(value) if Self::parse(value) == *self => f.write_str(value),
            Form::Value(value) => write!(f, "={value}"),
        }
    }
}

/// A number or a truth value may be written without quotes.
impl From<serde_json::Value> for Pattern {
    fn from(value: serde_json::Value) -> Self {
        value.as_str().map_or_else(|| Self::exactly(&value.to_string()), Self::parse)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> String {
        pattern.to_string()
    }
}

impl JsonSchema for Pattern {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Pattern".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string" })
    }
}
