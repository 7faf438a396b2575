//! The terms of a grant, and checking a call's arguments against them and the frozen schema.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use jsonschema::{Draft, Validator};
use murre_base::text::{quote, shorten};
use murre_base::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Daily, Effect, Outsider};

/// What the person attached to a tool in allowing it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    pub effect: Effect,
    /// Its results mark the thread as holding untrusted content.
    pub untrusted: bool,
    /// A JSON Schema that the arguments must also fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub narrow: Option<Value>,
    /// From an argument to the field of the run's `caller` that fills it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub bind: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub daily: Option<Daily>,
}

impl Terms {
    /// Refuses terms that would not do what they say for a tool with this `schema`.
    pub fn check(&self, schema: &Value) -> Result<()> {
        if self.effect == Effect::Local {
            return Err(
                Error::invalid("the effect `local` is for built-in services").hint("use read, write or irreversible")
            );
        }
        // A misspelt argument or keyword would limit nothing, and nobody would notice.
        let listed = schema["properties"].as_object().filter(|listed| !listed.is_empty());
        let known = |term: &str, argument: &str| match listed {
            Some(listed) if !listed.contains_key(argument) => {
                Err(Error::invalid(format!("`{term}` names {}, which is no argument of the tool", quote(argument)))
                    .hint(format!("its arguments are: {}", listed.keys().cloned().collect::<Vec<_>>().join(", "))))
            }
            _ => Ok(()),
        };
        if let Some(narrow) = &self.narrow {
            check_narrow(narrow).map_err(|error| {
                error
                    .during("`narrow` is no JSON Schema")
                    .hint(r#"write it like {"properties": {"id": {"pattern": "^A"}}}"#)
            })?;
            narrow["properties"].as_object().into_iter().flatten().try_for_each(|(name, _)| known("narrow", name))?;
        }
        self.bind.keys().try_for_each(|argument| known("bind", argument))?;
        if let Some(daily) = &self.daily {
            daily.check()?;
            daily.argument.iter().try_for_each(|argument| known("daily", argument))?;
        }
        Ok(())
    }

    /// Refuses terms that cannot hold together with these.
    pub fn admits(&self, other: &Terms) -> Result<()> {
        let summed = |terms: &Terms| terms.daily.as_ref().and_then(|daily| daily.argument.clone());
        match summed(self).zip(summed(other)) {
            Some((this, other)) if this != other => {
                Err(Error::invalid(format!("its daily cap already adds up {}", quote(&this))))
            }
            _ => Ok(()),
        }
    }

    /// The stricter of both on every count. Where they cannot both hold, these do.
    pub fn and(&self, other: &Terms) -> Terms {
        let narrow = match (self.narrow.clone(), other.narrow.clone()) {
            (Some(mut this), Some(mut other)) => {
                // Each keeps its own root, for its references.
                (this["$id"], other["$id"]) = ("urn:narrow:first".into(), "urn:narrow:second".into());
                Some(serde_json::json!({ "allOf": [this, other] }))
            }
            (this, other) => this.or(other),
        };
        let daily = self.daily.iter().chain(&other.daily).cloned().reduce(|this, other| this.and(&other));
        let bind = other.bind.clone().into_iter().chain(self.bind.clone()).collect();
        Terms {
            effect: self.effect.max(other.effect),
            untrusted: self.untrusted || other.untrusted,
            narrow,
            bind,
            daily,
        }
    }

    /// The schema as callers see it: without the arguments that are not theirs to set.
    pub(crate) fn without_bound(&self, schema: &Value) -> Value {
        let mut shown = schema.clone();
        if let Some(Value::Object(properties)) = shown.get_mut("properties") {
            properties.retain(|name, _| !self.bind.contains_key(name));
        }
        if let Some(Value::Array(required)) = shown.get_mut("required") {
            required.retain(|name| !name.as_str().is_some_and(|name| self.bind.contains_key(name)));
        }
        shown
    }
}

fn check_narrow(narrow: &Value) -> Result<()> {
    if !narrow.is_object() {
        return Err(Error::invalid("it is not an object"));
    }
    compile_narrow(narrow)?;
    unknown_keyword(narrow).map_or(Ok(()), |word| Err(Error::invalid(format!("{} is no keyword", quote(word)))))
}

/// JSON Schema ignores keywords that it does not know.
fn unknown_keyword(schema: &Value) -> Option<&str> {
    const HOLD_SCHEMAS: &str = "additionalProperties allOf anyOf contains else if items not oneOf prefixItems \
        propertyNames then unevaluatedItems unevaluatedProperties";
    const HOLD_NAMED_SCHEMAS: &str = "$defs definitions dependentSchemas patternProperties properties";
    const HOLD_VALUES: &str = "$anchor $comment $id $ref $schema const default dependentRequired description enum \
        examples exclusiveMaximum exclusiveMinimum format maxContains maximum maxItems maxLength maxProperties \
        minContains minimum minItems minLength minProperties multipleOf pattern required title type uniqueItems";
    if let Value::Array(schemas) = schema {
        return schemas.iter().find_map(unknown_keyword);
    }
    schema.as_object()?.iter().find_map(|(word, value)| {
        let among = |words: &str| words.split(' ').any(|known| known == word);
        if among(HOLD_SCHEMAS) {
            unknown_keyword(value)
        } else if among(HOLD_NAMED_SCHEMAS) {
            value.as_object()?.values().find_map(unknown_keyword)
        } else {
            (!among(HOLD_VALUES)).then_some(word.as_str())
        }
    })
}

/// The checker for a server's schema. It never fetches a reference, and `format` is only a note, as the standard says.
/// Many servers write an older draft without saying so.
pub fn compile(schema: &Value) -> Result<Validator> {
    let options = || jsonschema::options().should_validate_formats(false);
    options().build(schema).or_else(|error| {
        let older =
            [Draft::Draft7, Draft::Draft4].into_iter().find_map(|draft| options().with_draft(draft).build(schema).ok());
        older.ok_or_else(|| Error::invalid(shorten(&error.to_string(), 300)))
    })
}

/// Whoever writes `format` in a `narrow` means it.
fn compile_narrow(schema: &Value) -> Result<Validator> {
    let built = jsonschema::options().should_validate_formats(true).build(schema);
    built.map_err(|error| Error::invalid(shorten(&error.to_string(), 300)))
}

/// A grant's schemas, compiled at its first call.
pub(crate) struct Checks {
    schema: Value,
    pub terms: Terms,
    compiled: OnceLock<Result<(Validator, Option<Validator>)>>,
}

impl Checks {
    pub fn new(schema: Value, terms: Terms) -> Self {
        Self { schema, terms, compiled: OnceLock::new() }
    }

    pub fn prepare(&self, arguments: &mut Value, outsider: Option<&Outsider>) -> Result<()> {
        let fields = arguments.as_object_mut().ok_or_else(|| Error::invalid("the arguments are not a JSON object"))?;
        for (argument, field) in &self.terms.bind {
            let value = outsider.and_then(|outsider| outsider.field(field)).ok_or_else(|| {
                Error::forbidden(format!("the tool takes {argument:?} from the caller's {field:?}, and there is none"))
                    .hint(format!("begin the thread with a `caller` that has {field:?}"))
            })?;
            fields.insert(argument.clone(), value.clone());
        }
        let both = || Ok((compile(&self.schema)?, self.terms.narrow.as_ref().map(compile_narrow).transpose()?));
        let (frozen, narrow) = self.compiled.get_or_init(both).as_ref().map_err(Error::clone)?;
        self.drop_nulls(frozen, arguments);
        if let Some(faults) = faults(frozen, arguments) {
            return Err(Error::invalid(format!("the arguments do not fit the tool's schema: {faults}")));
        }
        match narrow.as_ref().and_then(|narrow| faults(narrow, arguments)) {
            Some(faults) => Err(Error::forbidden(format!("the arguments are outside what was allowed: {faults}"))),
            None => Ok(()),
        }
    }

    /// Models write null for an optional argument that they leave out. Where the schema takes no null, that is meant.
    fn drop_nulls(&self, frozen: &Validator, arguments: &mut Value) {
        if arguments.as_object().is_some_and(|fields| fields.values().any(Value::is_null)) {
            let refused: Vec<_> =
                frozen.iter_errors(arguments).map(|error| error.instance_path().to_string()).collect();
            let is_required =
                |name: &String| self.schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
            if let Value::Object(fields) = arguments {
                fields.retain(|name, value| {
                    !value.is_null() || is_required(name) || !refused.contains(&format!("/{name}"))
                });
            }
        }
    }
}

/// The first few faults. They quote no value, since a bound one is not the model's to see.
pub fn faults(validator: &Validator, arguments: &Value) -> Option<String> {
    if validator.is_valid(arguments) {
        return None;
    }
    let describe = |error: jsonschema::ValidationError| {
        let place = error.instance_path().to_string();
        let subject = if place.is_empty() { "the input".into() } else { quote(&place[1..]) };
        shorten(&error.masked_with(subject).to_string(), 300).into_owned()
    };
    Some(validator.iter_errors(arguments).take(5).map(describe).collect::<Vec<_>>().join("; "))
}
