//! The command line. A few commands are written by hand; all the rest are made from the operations' declarations.

mod answer;
mod api;
mod apply;
mod ask;
mod connect;
mod doctor;
mod export;
mod files;
mod flags;
mod history;
mod login;
mod mcp;
mod memory;
mod operation;
mod rehearse;
mod review;
mod setup;
mod show;
mod skills;
mod storage;
mod terminal;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{ArgMatches, Args, Command, FromArgMatches, Subcommand};
use murre_base::{Error, Kind, Result};
use murre_gate::{Declaration, Surface};

pub use terminal::say;

use crate::instance;
use api::Api;

#[derive(Subcommand)]
enum Written {
    /// Runs the instance.
    Serve(Serve),
    /// Picks a model provider, and checks it with a real request.
    Setup(setup::Setup),
    /// Asks an agent, and prints the answer as it comes.
    Ask(ask::Ask),
    /// Puts recorded conversations to an agent again, and exits with 1 if an expectation fails.
    Rehearse(rehearse::Rehearse),
    /// Makes servers, agents, rules, schedules, budgets and sharing match a file.
    Apply(apply::Apply),
    /// Points this CLI at another instance.
    Login(login::Login),
    /// Serves the running instance to an MCP client, over stdio.
    Mcp(mcp::Mcp),
    /// Checks the database, the provider, the servers, the sandbox and the listeners, and says how to mend each.
    Doctor,
    /// Writes the whole database to a file, also while Murre is running.
    Backup(storage::Backup),
    /// Makes the database from a backup. Murre must be stopped.
    Restore(storage::Restore),
    /// Brings the database up to this release, as a start does, or moves it to PostgreSQL.
    Migrate(storage::Migrate),
    /// Prints a script that completes commands in a shell.
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
struct Serve {
    /// Such as 0.0.0.0:8799. By default 127.0.0.1, on the first free of 8799, 18799 and 28799.
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
}

// Each stands among the operations of the group that AMONG gives.
#[derive(Subcommand)]
enum Grouped {
    /// Adds a server, tests it, lets you pick its tools, and turns it on.
    Connect(connect::Connect),
    /// Shows what a server has changed, and lets you approve it tool by tool.
    Review(review::Review),
    /// Goes through the questions that wait for you, and takes your answers.
    Answer,
    /// Saves all that the account has to a folder.
    Export(export::Export),
    /// Encrypts every secret with a new key. Murre must be stopped.
    RotateKey,
}

const AMONG: [(&str, &str); 5] = [
    ("approval", "answer"),
    ("server", "connect"),
    ("server", "review"),
    ("account", "export"),
    ("admin", "rotate-key"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    WrongUsage = 2,
    Waiting = 3,
}

/// The whole of the `murre` command.
pub fn main() -> ExitCode {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    if words.get(1).is_some_and(|first| first == murre_sandbox::ENTER) {
        return murre_sandbox::enter();
    } else if let [_, first, extent] = &words[..]
        && first == murre_documents::PARSE
    {
        return murre_documents::parse(extent);
    } else if let Some(first) = words.get_mut(1).filter(|first| *first == "--serve") {
        *first = "serve".into();
    }
    murre_documents::allow_child_processes();
    let serves = words.get(1).is_some_and(|first| first == "serve");
    let mut builder = if serves {
        instance::make_room_for_sockets();
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    // The main thread starts no program but Murre itself, at a restart.
    builder.on_thread_start(murre_sandbox::hand_down_no_capability);
    let runtime = builder.enable_all().build().map_err(|error| Error::internal(format!("Murre cannot start: {error}")));
    let exit = runtime.and_then(|runtime| {
        let exit = runtime.block_on(run(words, serves));
        runtime.shutdown_background();
        exit
    });
    ExitCode::from(exit.unwrap_or_else(|error| report(&error)) as u8)
}

fn report(error: &Error) -> Exit {
    terminal::complain(error);
    match error.kind {
        Kind::InvalidArguments => Exit::WrongUsage,
        Kind::ApprovalRequired => Exit::Waiting,
        _ => Exit::Failed,
    }
}

async fn run(words: Vec<OsString>, serves: bool) -> Result<Exit> {
    let mut operations: Vec<Declaration> = if serves {
        Vec::new()
    } else {
        instance::declarations().filter(|it| it.surfaces.contains(&Surface::Api)).collect()
    };
    let mut command = build(&operations);
    // A group that is not built in may be a server's, which only the instance knows.
    let group = words.iter().skip(1).filter_map(|word| word.to_str()).find(|word| *word != "help");
    if let Some(group) = group.filter(|group| !group.starts_with('-') && command.find_subcommand(group).is_none()) {
        match async { Api::find()?.operations().await }.await {
            Ok(reached) => operations.extend(reached.into_iter().filter(|operation| operation.group() == group)),
            // A near miss of a command is a typing mistake. Anything else may well be a server.
            Err(error) if !is_near_miss(command.clone(), group) => {
                return Err(error.during(format!("{group:?} is no built-in command")));
            }
            Err(_) => {}
        }
        command = build(&operations);
    }
    let matches = match command.try_get_matches_from_mut(words) {
        Ok(matches) => matches,
        Err(error) => {
            let _ = error.print();
            return Ok(if error.use_stderr() { Exit::WrongUsage } else { Exit::Done });
        }
    };
    dispatch(command, &matches, &operations).await
}

async fn dispatch(mut command: Command, matches: &ArgMatches, operations: &[Declaration]) -> Result<Exit> {
    let unreadable = |error: clap::Error| Error::invalid(error.to_string());
    match matches.subcommand().and_then(|(group, matches)| Some((group, matches, matches.subcommand()?))) {
        Some((group, matches, (verb, _))) if AMONG.contains(&(group, verb)) => {
            match Grouped::from_arg_matches(matches).map_err(unreadable)? {
                Grouped::Connect(connect) => connect.run(&Api::find()?).await,
                Grouped::Answer => answer::all(&Api::find()?).await,
                Grouped::Review(review) => review.run(&Api::find()?).await,
                Grouped::Export(export) => export.run(&Api::find()?).await,
                Grouped::RotateKey => storage::rotate_key().await,
            }
        }
        Some((group, _, (verb, matches))) => {
            let found =
                operation::verbs(operations, group).find_map(|(name, operation)| (name == verb).then_some(operation));
            operation::run(found.ok_or_else(|| Error::missing("command", verb))?, matches).await
        }
        None => match Written::from_arg_matches(matches).map_err(unreadable)? {
            Written::Serve(Serve { listen }) => instance::serve(listen.as_deref()).await.map(|()| Exit::Done),
            Written::Setup(setup) => setup.run().await,
            Written::Ask(ask) => ask.run(&Api::find()?).await,
            Written::Rehearse(rehearse) => rehearse.run(&Api::find()?).await,
            Written::Apply(apply) => apply.run(&Api::find()?).await,
            Written::Login(login) => login.run().await,
            Written::Mcp(mcp) => mcp.run().await,
            Written::Doctor => doctor::run().await,
            Written::Backup(backup) => backup.run().await,
            Written::Restore(restore) => restore.run().await,
            Written::Migrate(migrate) => migrate.run().await,
            Written::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut command, "murre", &mut script);
                say(String::from_utf8_lossy(&script).trim_end());
                Ok(Exit::Done)
            }
        },
    }
}

fn build(operations: &[Declaration]) -> Command {
    let mut groups: Vec<_> = operations.iter().map(Declaration::group).collect();
    groups.sort_unstable();
    groups.dedup();
    let grouped = Grouped::augment_subcommands(Command::new("grouped"));
    let groups = groups.into_iter().map(|name| {
        let written = grouped.get_subcommands().filter(|it| AMONG.contains(&(name, it.get_name())));
        operation::group(operations, name).subcommands(written.cloned())
    });
    Written::augment_subcommands(Command::new("murre"))
        .subcommands(groups)
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help("A connected server is a group too: murre SERVER TOOL [--argument value]…")
        .subcommand_required(true)
        .arg_required_else_help(true)
}

fn is_near_miss(command: Command, word: &str) -> bool {
    command
        .try_get_matches_from(["murre", word])
        .is_err_and(|error| error.get(clap::error::ContextKind::SuggestedSubcommand).is_some())
}
