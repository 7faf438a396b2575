//! `murre ask`: the answer on stdout as it comes, and everything else on stderr.

use clap::Args;
use murre_agent::{Live, Run, Status, runs};
use murre_base::{Error, Kind, Result, RunId};
use murre_gate::{approvals, name_of};
use serde_json::{Value, json};

use super::Exit;
use super::answer::{Listed, answer};
use super::api::Api;
use super::terminal::{self, complain, is_attended, note, say};

#[derive(Args)]
pub struct Ask {
    /// What to ask, or - to read it from standard input.
    prompt: String,
    /// The thread's agent, or `assistant`, unless given.
    #[arg(long)]
    agent: Option<String>,
    /// In place of an agent.
    #[arg(long, conflicts_with = "agent")]
    room: Option<String>,
    /// A thread to go on with.
    #[arg(long)]
    thread: Option<String>,
    /// Asks as an outside caller would, such as '{"customer": "C17"}'.
    #[arg(long, value_name = "JSON", value_parser = |text: &str| murre_base::json::parse(text))]
    caller: Option<Value>,
    /// Prints the run as JSON, in place of the answer.
    #[arg(long)]
    json: bool,
}

impl Ask {
    pub async fn run(self, api: &Api) -> Result<Exit> {
        let prompt = if self.prompt == "-" { terminal::read_input()? } else { self.prompt };
        let arguments = json!({ "prompt": prompt, "agent": self.agent, "room": self.room, "thread": self.thread, "caller": self.caller });
        let mut screen = Screen { run: None, shown: String::new(), is_quiet: self.json, is_room: false };
        let followed = tokio::select! {
            followed = follow(api, arguments, &mut screen) => Some(followed),
            _ = tokio::signal::ctrl_c() => None,
        };
        let run = match (followed, &screen.run) {
            (Some(Err(error)), Some(run))
                if error.kind == Kind::OutcomeUnknown || error.kind == Kind::UpstreamError =>
            {
                Err(error.hint(format!("the run is saved, and goes on when Murre is back: murre run wait --id {run}")))
            }
            (Some(followed), _) => followed,
            (None, Some(run)) => api.call(name_of::<runs::Cancel, _>(), &json!({ "id": run })).await,
            (None, None) => Err(Error::conflict("interrupted before the message was known to be accepted")),
        };
        screen.finish(run.as_ref().ok().filter(|run| run.status == Status::Done).map(|run| run.text.as_str()));
        let run = run?;
        if self.json {
            say(serde_json::to_string_pretty(&run)?);
        }
        for it in run.attachments.iter().filter(|_| !self.json) {
            note(format_args!(
                "Attached ({}, {} bytes): murre run attachment --id {} --result {} --part {} > FILE",
                it.mime_type, it.bytes, run.run, it.result, it.part
            ));
        }
        match (&run.error, run.status) {
            (_, Status::Waiting) => return Ok(Exit::Waiting),
            (Some(error), _) => complain(&error.clone().during("the run failed")),
            (_, Status::Cancelled) => note("The run was cancelled."),
            _ if is_attended() => note(format_args!("(to go on: --thread {})", run.thread)),
            _ => {}
        }
        Ok(if run.status == Status::Done { Exit::Done } else { Exit::Failed })
    }
}

/// Until the run is over, or waits for a person who is not here.
async fn follow(api: &Api, arguments: Value, screen: &mut Screen) -> Result<Run> {
    let mut run: Run = api.stream(name_of::<murre_agent::Ask, _>(), &arguments, |event| screen.take(event)).await?;
    while !run.status.is_over() {
        if let Some(approval) = &run.approval {
            screen.finish(None);
            if !decide(api, approval.as_str(), &run.run).await? {
                break;
            }
        }
        run = api.stream(name_of::<runs::Wait, _>(), &json!({ "id": run.run }), |event| screen.take(event)).await?;
    }
    Ok(run)
}

/// Says whether the approval has been decided.
async fn decide(api: &Api, id: &str, run: &RunId) -> Result<bool> {
    let step: Listed = match api.call(name_of::<approvals::List, _>(), &json!({ "with": id })).await {
        Err(error) if error.kind == Kind::Forbidden => {
            note(format_args!("The run waits for the person to decide {id}. Then: murre run wait --id {run}"));
            return Ok(false);
        }
        step => step?,
    };
    let is_decided = answer(api, &step.approvals).await?;
    if !is_decided {
        note(format_args!("Then: murre run wait --id {run}"));
    }
    Ok(is_decided)
}

struct Screen {
    run: Option<RunId>,
    /// What has been printed of the model's present reply.
    shown: String,
    is_quiet: bool,
    /// Its answers are printed at the end, each after its member's name.
    is_room: bool,
}

impl Screen {
    fn take(&mut self, event: Live) {
        match event {
            Live::Run(run) => {
                self.is_room = run.room.is_some();
                let is_first = self.run.replace(run.run).is_none();
                if is_first && run.status == Status::Queued {
                    note("Queued: an earlier run in this thread is not over, or the account is paused.");
                }
            }
            Live::Text { text, offset } if !self.is_quiet && !self.is_room => {
                if offset == 0 {
                    self.finish(None);
                }
                // After a gap, the rest waits for the whole answer.
                if offset == self.shown.len() {
                    terminal::print(&text);
                    self.shown += &text;
                }
            }
            Live::Retry { cause } => {
                self.finish(None);
                note(format_args!("Trying again: {cause}"));
            }
            Live::Call { tool } => {
                self.finish(None);
                is_attended().then(|| note(format_args!("… {tool}")));
            }
            Live::Progress { message: Some(message), .. } if is_attended() => note(format_args!("  {message}")),
            _ => {}
        }
    }

    /// Ends the line, having printed what is missing of the `answer`.
    fn finish(&mut self, answer: Option<&str>) {
        let shown = std::mem::take(&mut self.shown);
        match answer.filter(|_| !self.is_quiet).map(|answer| answer.strip_prefix(&shown).ok_or(answer)) {
            Some(Ok(rest)) => say(rest),
            Some(Err(whole)) => say(format_args!("\n{whole}")),
            None if !shown.is_empty() => say(""),
            None => {}
        }
    }
}
