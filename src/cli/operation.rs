//! `murre GROUP VERB`: any operation, as a command.

use std::collections::HashSet;

use clap::{Arg, ArgAction, ArgMatches, Command};
use murre_agent::runs::{self, results};
use murre_api::metrics;
use murre_base::text::shorten;
use murre_base::{Error, Result};
use murre_connectors::server;
use murre_gate::{Declaration, audit, name_of};
use murre_services::{calendar, contacts};
use serde_json::{Map, Value};

use super::api::Api;
use super::terminal::{self, harmless, note, say};
use super::{Exit, files, flags, show, skills};

/// Ids that no argument's flag can have.
const JSON: &str = "_json";
const STDIN: &str = "_stdin";
const FILE: &str = "_file";

/// The operation whose `text` can come from a file.
const IMPORT: &str = name_of::<server::Import, _>();
const EXPORTS: [&str; 5] = [
    name_of::<audit::Export, _>(),
    name_of::<calendar::Export, _>(),
    name_of::<contacts::Export, _>(),
    name_of::<murre_apply::Export, _>(),
    name_of::<murre_apply::Definitions, _>(),
];

pub(super) const GROUPS: &[(&str, &str)] = &[
    ("account", "Manages accounts, and pauses this one."),
    ("admin", "Shows how a node is, and restarts or stops it."),
    ("agent", "Makes and changes agents."),
    ("approval", "Shows and decides what waits for you."),
    ("audit", "Reads, exports and verifies the record."),
    ("billing", "Shows and gives credits, and sets what is charged and sold."),
    ("calendar", "Keeps events, and finds free time."),
    ("computer", "Stops and resets your computer, and adds SSH keys."),
    ("config", "Exports the file that `murre apply` takes, and prints its schema."),
    ("contacts", "Keeps the address book."),
    ("engine", "Sets up Claude Code, Codex and other outside engines."),
    ("files", "Stores, fetches and shares files."),
    ("google", "Connects a Google account, and reads from it."),
    ("group", "Puts accounts in groups, and shows what is shared with whom."),
    ("history", "Shows and undoes changes, and keeps the trash."),
    ("inbox", "Lists, reads and searches threads."),
    ("knowledge", "Gives an agent notes, files and web pages to answer from."),
    ("mail", "Reads and sends mail, and sets up addresses and mailboxes."),
    ("memory", "Keeps the facts that agents know about you, and accepts proposed ones."),
    ("model", "Lists and sets up models."),
    ("murre", "Shows that the instance is running."),
    ("notes", "Keeps and finds notes."),
    ("oversight", "Requires a second person, caps members, and shows their tokens and calls to shared servers."),
    ("phone", "Links a phone or a chat: SMS, WhatsApp, Telegram or Slack."),
    ("recall", "Searches and reads earlier threads, as agents do."),
    ("rehearsal", "Tries a change on recorded conversations, with no effect outside."),
    ("room", "Puts agents together in shared threads."),
    ("run", "Shows, waits for and cancels runs."),
    ("schedule", "Has agents work at set times, and sets the daily brief."),
    ("server", "Connects MCP servers, and says which of their tools can be called."),
    ("settings", "Shows and stores the instance's settings."),
    ("shell", "Runs commands on your computer, and moves files to and from it."),
    ("skill", "Adds and allows skills, which tell agents how to do a kind of task."),
    ("sms", "Sends text messages."),
    ("tasks", "Keeps the to-do list."),
    ("token", "Makes and revokes tokens."),
    ("usage", "Reports spending, and sets budgets and prices."),
    ("video", "Searches YouTube."),
    ("weather", "Finds places and their forecasts."),
    ("web", "Searches the web, and reads pages."),
    ("webhook", "Lets other programs start a run."),
    ("widget", "Puts an agent on a web site."),
    ("work", "Starts and follows work in the background."),
];

/// A group's operations by their commands. Where two tools would get one, the second goes by its alias.
pub fn verbs<'a>(operations: &'a [Declaration], group: &'a str) -> impl Iterator<Item = (String, &'a Declaration)> {
    let mut taken = HashSet::from([String::new(), "help".into()]);
    operations.iter().filter(move |operation| operation.group() == group).map(move |operation| {
        let verb = flags::kebab(operation.verb());
        (if taken.insert(verb.clone()) { verb } else { operation.alias.clone() }, operation)
    })
}

pub fn group(operations: &[Declaration], name: &str) -> Command {
    let about = GROUPS.iter().copied().find_map(|(group, about)| (group == name).then_some(about));
    let commands = verbs(operations, name).map(|(verb, operation)| command(verb, operation));
    Command::new(name.to_owned())
        .about(about.unwrap_or("Calls this server's allowed tools."))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(commands)
}

fn command(verb: String, operation: &Declaration) -> Command {
    let flags = flags::of(operation);
    let own = |id: &'static str, help: &'static str| {
        let long =
            if flags.iter().any(|flag| flag.long == id[1..]) { format!("murre_{}", &id[1..]) } else { id[1..].into() };
        Arg::new(id).long(long).action(ArgAction::SetTrue).help(help)
    };
    let description = harmless(&operation.description);
    let sentence = description.split_inclusive(". ").next().and_then(|first| first.lines().next()).unwrap_or_default();
    let in_place_of = [(IMPORT, "text"), (files::UPLOAD, "base64"), (skills::ADD, "base64")]
        .into_iter()
        .chain(files::IMPORTS.map(|name| (name, "base64")))
        .find(|(name, _)| *name == operation.name);
    let file = in_place_of.map(|(_, argument)| {
        Arg::new(FILE).long("file").value_name("PATH").conflicts_with(argument).help(if operation.name == skills::ADD {
            "Reads the skill from a folder, a zip or a SKILL.md, or with - from standard input."
        } else {
            "Reads the content from a file, or with - from standard input."
        })
    });
    let sources = [STDIN].into_iter().chain(file.as_ref().map(|_| FILE));
    Command::new(verb)
        .about(shorten(sentence.trim(), 100).into_owned())
        .long_about(description.clone())
        .args(flags.iter().map(|flag| {
            if flag.is_required { flag.arg().required_unless_present_any(sources.clone()) } else { flag.arg() }
        }))
        .args(file)
        .arg(own(JSON, "Prints the result as JSON."))
        .arg(own(STDIN, "Reads arguments from standard input, as a JSON object. Use it for secrets."))
}

pub async fn run(operation: &Declaration, matches: &ArgMatches) -> Result<Exit> {
    let mut arguments = if matches.get_flag(STDIN) { from_input()? } else { Map::new() };
    flags::of(operation).iter().try_for_each(|flag| flag.read(matches, &mut arguments))?;
    let file = matches.try_get_one::<String>(FILE).ok().flatten();
    if let Some(path) = file.filter(|_| operation.name == IMPORT) {
        arguments.insert("text".into(), from_file(path)?.into());
    }
    if let Some(source) = file.filter(|_| operation.name == skills::ADD) {
        arguments.insert("base64".into(), skills::read(source)?.into());
    }
    let api = Api::find()?;
    if let Some(folder) = file.filter(|_| operation.name == IMPORT && api.is_local).and_then(|path| project_of(path)) {
        arguments.entry("folder").or_insert(folder.into());
    }
    let mut arguments = Value::Object(arguments);
    loop {
        let data: Value = match (file, operation.name.as_str()) {
            (Some(source), files::UPLOAD) => files::upload(&api, source, arguments.clone()).await?,
            (Some(source), name) if files::IMPORTS.contains(&name) => {
                files::import(&api, name, source, arguments.clone()).await?
            }
            _ => api.call(&operation.name, &arguments).await?,
        };
        let next = data["next"].as_str().filter(|_| operation.output.is_some());
        let name = operation.name.as_str();
        if matches.get_flag(JSON)
            || [name_of::<server::Export, _>(), name_of::<murre_apply::Schema, _>()].contains(&name)
        {
            say(serde_json::to_string_pretty(&data)?);
        } else if EXPORTS.contains(&name)
            && let Some(lines) = data["lines"].as_str().or(data["text"].as_str())
        {
            terminal::print(lines);
            if let Some(next) = next {
                arguments["cursor"] = next.into();
                continue;
            }
        } else if name == name_of::<metrics::Get, _>()
            && let Some(text) = data["text"].as_str()
        {
            terminal::print(text);
        } else if [name_of::<results::Fetch, _>(), files::DOWNLOAD].contains(&name)
            && let Some(base64) = data["base64"].as_str()
        {
            files::print(base64)?;
            if let Some(offset) = data["next_offset"].as_u64() {
                arguments["offset"] = offset.into();
                continue;
            }
        } else {
            show::result(operation, &data);
            next.inspect(|next| note(format_args!("There is more: add --cursor {next:?}")));
        }
        return Ok(exit(operation, &data));
    }
}

fn from_input() -> Result<Map<String, Value>> {
    match flags::json(&terminal::read_input()?).map_err(|error| error.during("standard input"))? {
        Value::Object(arguments) => Ok(arguments),
        _ => Err(Error::invalid("standard input is not a JSON object")),
    }
}

pub fn from_file(path: &str) -> Result<String> {
    if path == "-" {
        return terminal::read_input();
    }
    let file = std::fs::File::open(path).map_err(|error| Error::invalid(format!("it cannot be read: {error}")));
    file.and_then(crate::typed::read).map_err(|error| error.during(path))
}

/// The folder that the paths in an app's configuration are meant from.
fn project_of(file: &str) -> Option<String> {
    let file = std::path::absolute(file).ok()?;
    let folder = file.parent()?;
    let is_settings =
        [".claude", ".codex", ".cursor", ".gemini", ".vscode", ".zed"].iter().any(|name| folder.ends_with(name));
    let project = if is_settings { folder.parent()? } else { folder };
    project.to_str().map(Into::into)
}

/// A call can succeed and still bring bad news.
fn exit(operation: &Declaration, data: &Value) -> Exit {
    let waited = [name_of::<murre_agent::Ask, _>(), name_of::<runs::Wait, _>()].contains(&operation.name.as_str());
    match data["status"].as_str() {
        _ if data["isError"] == true || data["ok"] == false => Exit::Failed,
        _ if operation.name == IMPORT && data["added"][0].is_null() => Exit::Failed,
        _ if files::IMPORTS.contains(&operation.name.as_str()) && data["skipped"][0].is_object() => Exit::Failed,
        Some("failed" | "cancelled") if waited => Exit::Failed,
        Some("waiting") if waited => Exit::Waiting,
        _ => Exit::Done,
    }
}
