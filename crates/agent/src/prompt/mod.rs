//! What the model is shown: instructions, earlier turns within their budget, and the run so far.

mod excerpt;
mod history;

use std::sync::Arc;

use murre_gate::Tool;

pub use excerpt::Excerpt;
pub use history::{history, transcript};

use crate::model::{Prompt, Said, ToolResult, Turn};
use crate::runs::fold::{Progress, State};

/// Of all the results in one run. Past it the oldest shrink, so the question and the newest always fit.
const RESULTS_CHARS: usize = 96_000;
/// Results shrink this much at a time, so that the prompt's beginning stays the same for several steps.
const SHRINK_BLOCK: usize = RESULTS_CHARS / 3;
const SHRUNK_CHARS: usize = 300;

/// All that goes into a prompt besides the run itself.
pub struct Setting {
    pub instructions: String,
    pub history: Arc<Vec<Turn>>,
    pub tools: Vec<Arc<Tool>>,
}

impl Setting {
    pub fn prompt(&self, state: &State) -> Prompt {
        let turns = self.history.iter().cloned().chain(turns(state)).collect();
        let mut instructions = self.instructions.clone();
        for group in self.tools.chunk_by(|one, other| one.group() == other.group()) {
            if let Some(guidance) = &group[0].guidance {
                instructions += &format!("\n\nThe server {:?} says of its tools:\n{guidance}", group[0].group());
            }
        }
        Prompt { instructions: instructions.trim_start().into(), turns, tools: self.tools.clone() }
    }

    pub fn replies(&self) -> impl Iterator<Item = &Said> {
        self.history.iter().filter_map(|turn| if let Turn::Assistant(said) = turn { Some(said) } else { None })
    }
}

pub fn turns(state: &State) -> Vec<Turn> {
    let results = state.steps.iter().flat_map(|step| &step.calls);
    let total: usize =
        results.map(|call| if let Progress::Returned(excerpt) = call { excerpt.kept() } else { 0 }).sum();
    let mut to_save = total.saturating_sub(RESULTS_CHARS).next_multiple_of(SHRINK_BLOCK);
    turns_showing(state, |excerpt| {
        let most = if to_save > 0 { SHRUNK_CHARS } else { usize::MAX };
        to_save = to_save.saturating_sub(excerpt.kept().saturating_sub(most));
        most
    })
}

/// `most` says how many characters to show of each result, oldest first. A call that has none is given a stand-in.
fn turns_showing(state: &State, mut most: impl FnMut(&Excerpt) -> usize) -> Vec<Turn> {
    let mut turns = vec![Turn::User(state.prompt.clone())];
    for step in &state.steps {
        turns.push(Turn::Assistant(step.said.clone()));
        for (call, progress) in step.said.calls.iter().zip(&step.calls) {
            let (text, failed) = match progress {
                Progress::Returned(excerpt) => (excerpt.show(most(excerpt)), excerpt.failed),
                Progress::Fresh => ("Error: the run ended before this call was made.".into(), true),
                _ => {
                    ("Error: the run ended without this call's result; it may or may not have been made.".into(), true)
                }
            };
            let images = if let Progress::Returned(excerpt) = progress { excerpt.images.clone() } else { Vec::new() };
            turns.push(Turn::Result(ToolResult { call: call.id.clone(), text, failed, images }));
        }
    }
    turns
}
