//! What the model is shown: instructions, earlier turns within their budget, and the run so far.

mod fit;
mod instructions;
pub mod repeats;
mod sections;
pub mod summary;
pub mod times;
pub mod tools;
mod transcript;
pub mod window;

use std::collections::HashSet;
use std::sync::Arc;

use murre_base::db::Conn;
use murre_base::text::shorten;
use murre_base::{Result, Time};
use murre_gate::{ActingRun, Gate, Name, PromptSection, Tool, ToolPattern};

use crate::Runtime;
use crate::agents::Agent;
use crate::fold::{Excerpt, Progress, READ_ON, State};
use crate::model::{Effort, ModelMessage, Prompt, ToolResult, Turn};

use instructions::instructions;
pub use sections::{Sections, UNNAMED};
pub use transcript::{Budget, clear, transcript};

/// Limit: All results of a run, as the model sees them.
/// Past it the oldest shrink, so the question and the newest always fit.
const RESULTS_CHARS: usize = 96_000;
/// Results shrink this much at a time, so that the prompt's beginning stays the same for several steps.
const SHRINK_BLOCK: usize = RESULTS_CHARS / 3;
const SHRUNK_CHARS: usize = 300;
const MENDED_CHARS: usize = 4000;
const PENDING: &str = "This call waits for a person, and its outcome will be sent to the caller. Do not make it again.";
/// The newest images that a model gets, and their bytes of base64. Gemini refuses a request of over 20 MB.
const IMAGES: (usize, usize) = (8, 15_000_000);

/// What a run is shown of its thread.
#[derive(Default)]
pub struct Past {
    pub turns: Vec<Turn>,
    /// The tools that earlier turns called, for which a summary now stands.
    pub called: Vec<String>,
}

/// All that goes into a prompt besides the run itself.
pub struct PromptInputs {
    pub agent: Name,
    pub instructions: String,
    /// What follows the instructions.
    pub sections: Vec<PromptSection>,
    pub history: Arc<Past>,
    /// From [`times`]: what follows the run's message, and its last turn.
    pub sent: String,
    pub since: String,
    /// All that the agent may use, and the patterns that permit them.
    pub tools: Vec<Arc<Tool>>,
    pub patterns: Vec<ToolPattern>,
    pub effort: Option<Effort>,
    /// An engine takes its list of tools once.
    pub shows_all: bool,
}

impl PromptInputs {
    /// With no earlier turns yet. `sent` is when the run's message came.
    pub fn gather(
        (runtime, gate): (&Runtime, &Gate),
        conn: &mut Conn,
        (agent, acting): (&Agent, &ActingRun),
        state: &State,
        sent: Time,
    ) -> Result<Self> {
        let tools = gate.offered(conn, acting)?;
        Ok(Self {
            agent: agent.name.clone(),
            instructions: instructions(conn, acting, agent, state)?,
            sections: runtime.sections.shown(conn, acting, &tools)?,
            history: Arc::default(),
            sent: times::sent(sent, &acting.zone),
            since: String::new(),
            tools,
            patterns: agent.tools.clone(),
            effort: agent.effort,
            shows_all: false,
        })
    }

    /// `room` is the most bytes that it may have, if the model's window is a limit.
    pub fn prompt(&self, state: &State, room: Option<usize>) -> Prompt {
        let with_times = |earlier: Vec<Turn>, mut own: Vec<Turn>| {
            times::add_to_message(&mut own, &self.sent);
            times::add_to_last(&mut own, &self.since);
            as_heard_by(&self.agent, earlier.into_iter().chain(own))
        };
        let turns = with_times(self.history.turns.clone(), turns(state));
        let is_cut = |turn: &Turn| match turn {
            Turn::Result(result) => result.is_cut,
            Turn::User(message) => message.contains(READ_ON),
            _ => false,
        };
        let has_cut = turns.iter().any(is_cut);
        // An engine is not shown these turns, and any of them may go from a prompt that must be fitted.
        let sections = |turns: &[Turn], all_shown| {
            sections::texts(&self.sections, &self.tools, if self.shows_all { &[] } else { turns }, all_shown)
        };
        let mut prompt = self.without_turns(&turns, sections(&turns, true), room, has_cut);
        prompt.turns = turns;
        if let Some(room) = room.filter(|room| prompt.bytes() > *room) {
            let may_cut = state.has_files || prompt.turns.iter().any(|turn| matches!(turn, Turn::Result(_)));
            prompt = self.without_turns(&prompt.turns, sections(&prompt.turns, false), Some(room), has_cut || may_cut);
            let taken = prompt.bytes() + self.sent.len() + self.since.len();
            let (earlier, own) = fit::fitted(&self.history.turns, state, room.saturating_sub(taken));
            prompt.turns = with_times(earlier, own);
        }
        prompt
    }

    /// Tools may take two fifths of the room, and what servers say of them a tenth.
    fn without_turns(&self, turns: &[Turn], sections: Vec<String>, room: Option<usize>, has_cut: bool) -> Prompt {
        let room = room.unwrap_or(usize::MAX);
        let tools::Shown { tools, rest } = match self.shows_all {
            true => tools::all(&self.tools),
            false => tools::shown(&self.tools, &self.patterns, (&self.history.called, turns), room / 5 * 2, has_cut),
        };
        let mut groups = HashSet::new();
        let guided: Vec<_> =
            tools.iter().filter(|tool| tool.guidance.is_some() && groups.insert(tool.group())).collect();
        let guidance = guided.iter().filter_map(|tool| {
            let text = shorten(tool.guidance.as_ref()?, (room / 10 / guided.len()).max(1));
            Some(format!("The server {:?} says of its tools:\n{text}", tool.group()))
        });
        let parts: Vec<_> =
            [self.instructions.clone()].into_iter().chain(sections).chain(rest).chain(guidance).collect();
        let instructions = parts.join("\n\n").trim_start().into();
        Prompt { instructions, tools, effort: self.effort, ..Prompt::default() }
    }

    pub fn replies(&self) -> impl Iterator<Item = &ModelMessage> {
        self.history.turns.iter().filter_map(|turn| if let Turn::Assistant(said) = turn { Some(said) } else { None })
    }
}

/// To a member of a room, what the others said is part of what the user says.
fn as_heard_by(agent: &Name, all: impl Iterator<Item = Turn>) -> Vec<Turn> {
    let mut turns = Vec::new();
    for turn in all {
        let (text, is_member) = match turn {
            Turn::Assistant(said) if said.by.as_ref().is_some_and(|by| by != agent) => (said.attributed(), true),
            Turn::User(text) => (text, false),
            own => {
                turns.push(own);
                continue;
            }
        };
        match turns.last_mut() {
            Some(Turn::User(earlier)) if is_member => *earlier += &format!("\n\n{text}"),
            _ => turns.push(Turn::User(text)),
        }
    }
    turns
}

/// How many characters to show of each result, oldest first.
fn shrinking(state: &State) -> impl FnMut(&Excerpt) -> usize + use<> {
    let results = state.steps.iter().flat_map(|step| &step.calls);
    let total: usize =
        results.map(|call| if let Progress::Returned(excerpt) = call { excerpt.kept() } else { 0 }).sum();
    let mut to_save = total.saturating_sub(RESULTS_CHARS).next_multiple_of(SHRINK_BLOCK);
    move |excerpt: &Excerpt| {
        let most = if to_save > 0 { SHRUNK_CHARS } else { usize::MAX };
        to_save = to_save.saturating_sub(excerpt.kept().saturating_sub(most));
        most
    }
}

pub fn turns(state: &State) -> Vec<Turn> {
    let mut turns = turns_showing(state, shrinking(state));
    if !state.images.is_empty() {
        turns.insert(0, Turn::Images(state.images.clone()));
    }
    let mut images = 0;
    let mut bytes = state.images.iter().map(|image| image.base64.len()).sum::<usize>();
    for turn in turns.iter_mut().rev() {
        if let Turn::Result(result) = turn {
            result.images.retain(|image| {
                images += 1;
                bytes += image.base64.len();
                images <= IMAGES.0 && bytes <= IMAGES.1
            });
        }
    }
    turns
}

/// `most` says how many characters to show of each result, oldest first. A call that has none is given a stand-in.
fn turns_showing(state: &State, mut most: impl FnMut(&Excerpt) -> usize) -> Vec<Turn> {
    let mut turns = vec![Turn::User(state.prompt.clone())];
    turns.extend(state.spoken.iter().cloned().map(Turn::Assistant));
    let mut repeats = repeats::Repeats::default();
    for (number, step) in state.steps.iter().enumerate() {
        turns.push(Turn::Assistant(step.said.clone()));
        let correction =
            |fault| format!("That answer was not accepted: {fault}. Answer again, with only the JSON object.");
        turns.extend(step.misfit.as_ref().map(correction).map(Turn::User));
        for (place, (call, progress)) in step.said.calls.iter().zip(&step.calls).enumerate() {
            let failures = repeats.count(number, call, progress);
            let call = call.id.clone();
            let missing = |text: &str| ToolResult {
                call: call.clone(),
                text: text.into(),
                failed: true,
                ..ToolResult::default()
            };
            let mut result = match progress {
                Progress::Returned(excerpt) => excerpt.show(call, most(excerpt)),
                _ if state.ending.is_none() => ToolResult { failed: false, ..missing(PENDING) },
                Progress::Fresh => missing("Error: the run ended before this call was made."),
                _ => missing("Error: the run ended without this call's result; it may or may not have been made."),
            };
            if let Some(arguments) = step.mended.get(&place) {
                let arguments = shorten(arguments, MENDED_CHARS);
                result.text = format!("[The person changed this call's arguments to: {arguments}]\n{}", result.text);
            }
            result.text.extend(repeats::warning(failures));
            turns.push(Turn::Result(result));
        }
    }
    turns
}
