//! A run as a fold over its journal. Nothing here does anything: [`State::apply`] and [`State::next`] are pure.

use murre_base::Error;
use murre_gate::Effect;
use murre_gate::approvals::ApprovalId;
use murre_gate::audit::RecordId;
use murre_gate::budgets::Usage;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::results::{Attachment, ResultId};
use crate::model::Said;
use crate::prompt::Excerpt;

/// `call` is a place among the calls of the latest reply. `ms` is the working time since the event before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Accepted { prompt: String },
    Replied { model: String, said: Said, usage: Usage, ms: u64 },
    // The model failed, and the rest of the run is its fallback's.
    FellBack { cause: Error, usage: Usage, ms: u64 },
    Intended { call: usize, intent: Intent },
    Asked { call: usize, approval: ApprovalId, ms: u64 },
    Returned { call: usize, result: CallResult, ms: u64 },
    Ended { ending: Ending, usage: Usage },
}

/// What the gate let through.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub record: RecordId,
    pub seal: String,
    pub effect: Effect,
    pub untrusted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallResult {
    /// MCP's result of a tool call, whole.
    Tool(Value),
    /// A built-in operation's `data`.
    Data(Value),
    Failed(Error),
    /// Its answer was lost, and the person says that it took effect.
    Happened,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Done,
    Failed(Error),
    Cancelled,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// How many events it is the fold of.
    pub seq: u32,
    /// The run's turn in its thread, from 1.
    pub place: u32,
    pub prompt: String,
    pub fell_back: bool,
    pub steps: Vec<Step>,
    pub usage: Usage,
    pub worked_ms: u64,
    pub ending: Option<Ending>,
}

/// One reply of the model, and how far each of its calls has got.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub said: Said,
    pub calls: Vec<Progress>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Fresh,
    Asked(ApprovalId),
    /// Unless this very process is making the call, its outcome is unknown.
    Intended(Intent),
    Returned(Excerpt),
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Think,
    /// The places of the latest reply's calls that have no result, in order.
    Call(Vec<usize>),
    Answer,
    Nothing,
}

impl CallResult {
    pub fn failed(&self) -> bool {
        matches!(self, CallResult::Failed(_)) || matches!(self, CallResult::Tool(result) if result["isError"] == true)
    }

    /// The content of a server's result.
    pub fn parts(&self) -> impl Iterator<Item = &Value> {
        let content = if let CallResult::Tool(result) = self { result["content"].as_array() } else { None };
        content.into_iter().flatten()
    }
}

impl State {
    /// A result is final, and so is the end: events that would change either change nothing.
    pub fn apply(mut self, event: Event) -> Self {
        self.seq += 1;
        match event {
            _ if self.ending.is_some() => {}
            Event::Accepted { prompt } => self.prompt = prompt,
            Event::Replied { said, usage, ms, .. } => {
                self.steps.push(Step { calls: vec![Progress::Fresh; said.calls.len()], said });
                self.usage += usage;
                self.worked_ms += ms;
            }
            Event::FellBack { usage, ms, .. } => {
                self.fell_back = true;
                self.usage += usage;
                self.worked_ms += ms;
            }
            Event::Intended { call, intent } => self.set(call, Progress::Intended(intent), 0),
            Event::Asked { call, approval, ms } => self.set(call, Progress::Asked(approval), ms),
            Event::Returned { call, result, ms } => {
                let id = ResultId { place: self.place, seq: self.seq };
                self.set(call, Progress::Returned(Excerpt::of(id, &result)), ms);
            }
            Event::Ended { ending, usage } => {
                self.usage += usage;
                self.ending = Some(ending);
            }
        }
        self
    }

    pub fn next(&self) -> Next {
        let open: Vec<_> = self.open_calls().map(|(place, _)| place).collect();
        match self.steps.last() {
            _ if self.ending.is_some() => Next::Nothing,
            Some(step) if step.calls.is_empty() => Next::Answer,
            _ if open.is_empty() => Next::Think,
            _ => Next::Call(open),
        }
    }

    pub fn open_calls(&self) -> impl Iterator<Item = (usize, &Progress)> {
        let calls = self.steps.last().into_iter().flat_map(|step| step.calls.iter().enumerate());
        calls.filter(|(_, progress)| !matches!(progress, Progress::Returned(_)))
    }

    /// The question that is open, if any. There is never more than one.
    pub fn approval(&self) -> Option<&ApprovalId> {
        self.open_calls().find_map(|(_, progress)| if let Progress::Asked(id) = progress { Some(id) } else { None })
    }

    pub fn attachments(&self) -> Vec<Attachment> {
        let calls = self.steps.iter().flat_map(|step| &step.calls);
        calls
            .flat_map(|call| if let Progress::Returned(it) = call { it.attachments.clone() } else { Vec::new() })
            .collect()
    }

    pub fn answer(&self) -> &str {
        self.steps.last().filter(|_| self.ending == Some(Ending::Done)).map_or("", |step| &step.said.text)
    }

    fn set(&mut self, call: usize, to: Progress, ms: u64) {
        self.worked_ms += ms;
        match self.steps.last_mut().and_then(|step| step.calls.get_mut(call)) {
            None | Some(Progress::Returned(_)) => {}
            Some(progress) => *progress = to,
        }
    }
}

#[cfg(test)]
mod tests;
