//! `server/export`.

use murre_base::Result;
use murre_gate::{Area, Context, Effect, Operation, Spec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Connectors;
use crate::grants::{Approved, Grant};
use crate::launch::{Launch, Values};
use crate::servers::{Server, of_account};

/// Prints the account's own servers as a config.json, with their frozen tools. Each secret becomes a `${VARIABLE}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Export {}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Exported {
    mcp_servers: Map<String, Value>,
}

impl Operation<Connectors> for Export {
    const SPEC: Spec = Spec::api("server/export", Effect::Read, Area::Account);
    type Output = Exported;

    async fn call(self, connectors: &Connectors, cx: &Context) -> Result<Exported> {
        let servers = cx.read(of_account).await?.into_iter().filter(|server| server.shared_from.is_none());
        let entry = |server: Server| Ok((server.name.clone(), entry(&server, server.launch(&connectors.key)?)?));
        Ok(Exported { mcp_servers: servers.map(entry).collect::<Result<_>>()? })
    }
}

fn entry(server: &Server, launch: Launch) -> Result<Value> {
    let hider = Hider(&server.name);
    let mut entry = match launch {
        Launch::Program(it) => {
            let (args, env) = (hider.args(&it.args), hider.values(&it.env));
            json!({ "command": it.command, "args": args, "env": env, "cwd": it.cwd, "confine": it.confine })
        }
        Launch::Remote(it) => json!({ "url": hider.url(&it.url), "headers": hider.values(&it.headers) }),
    };
    entry["enabled"] = server.state.enabled.into();
    entry["hold"] = server.state.hold.then_some(true).into();
    if let Some(Approved { grants, instructions }) = &server.state.approved {
        let wanted = |Grant { definition, terms, .. }: &Grant| {
            let mut wanted = json!({ "name": definition.name });
            if let (Value::Object(wanted), Value::Object(terms)) = (&mut wanted, serde_json::to_value(terms)?) {
                wanted.extend(terms.into_iter().filter(|(_, term)| *term != false));
            }
            Ok(wanted)
        };
        entry["allow"] = grants.iter().map(wanted).collect::<Result<_>>()?;
        entry["tools"] = serde_json::to_value(grants.iter().map(|grant| &grant.definition).collect::<Vec<_>>())?;
        entry["instructions"] = instructions.as_ref().map_or("", |instructions| &instructions.text).into();
    }
    if let Value::Object(fields) = &mut entry {
        fields.retain(|_, value| !value.is_null() && *value != json!({}));
    }
    Ok(entry)
}

/// Puts variables, named after the server, in the place of what may be secret.
struct Hider<'a>(&'a str);

impl Hider<'_> {
    fn values(&self, values: &Values) -> Value {
        values.iter().map(|(name, value)| (name.clone(), self.hide(value.expose(), name))).collect()
    }

    /// Secrets do not belong in arguments, but people have them there.
    fn args(&self, args: &[String]) -> Vec<String> {
        let is_telling = |name: &str| {
            ["key", "token", "secret", "passw", "auth", "header"].iter().any(|word| name.to_lowercase().contains(word))
        };
        let before = [""].into_iter().chain(args.iter().map(String::as_str));
        let hide = |(before, arg): (&str, &String)| match arg.split_once('=') {
            _ if before.starts_with('-') && !before.contains('=') && is_telling(before) && !arg.starts_with('-') => {
                self.hide(arg, before)
            }
            Some((name, value)) if is_telling(name) && !name.contains('/') => {
                format!("{name}={}", self.hide(value, name))
            }
            _ if arg.contains("://") => self.url(arg),
            _ => arg.clone(),
        };
        before.zip(args).map(hide).collect()
    }

    /// A key can be an address's password, its query, or a long part of its path.
    fn url(&self, url: &str) -> String {
        let (path, query) = url.split_once('?').map_or((url, None), |(path, query)| (path, Some(query)));
        let parts = path.split('/').enumerate().map(|(place, part)| match part.rsplit_once('@') {
            Some((login, host)) if place == 2 => format!("{}@{host}", self.hide(login, "login")),
            _ if place > 2 && part.len() >= 20 => self.hide(part, &format!("path_{}", place - 2)),
            _ => part.into(),
        });
        let query = query.map(|query| format!("?{}", self.hide(query, "query"))).unwrap_or_default();
        parts.collect::<Vec<_>>().join("/") + &query
    }

    /// A value that is a variable already stays.
    fn hide(&self, value: &str, name: &str) -> String {
        let variable =
            value.strip_prefix("Bearer ").unwrap_or(value).strip_prefix("${").and_then(|it| it.strip_suffix('}'));
        if value.is_empty() || variable.is_some_and(|variable| !variable.contains(":-") && !variable.contains('}')) {
            return value.into();
        }
        let shout =
            |text: &str| text.trim_matches('-').to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let (prefix, name) = (shout(self.0) + "_", shout(name));
        format!("${{{prefix}{}}}", name.strip_prefix(&prefix).unwrap_or(&name))
    }
}
