//! A long thread with the assistant, in which both the person and the model follow a script.
//!
//! Of twenty turns, nine are talk, nine use the notes, tasks, calendar or contacts, and two change memory. The person
//! also adds a fact of their own every fifty turns. The model loads a tool that it is not shown before it calls it.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::response::Response;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Caching, stream};
use crate::Murre;

/// In characters, taken in turn.
const MESSAGES: [usize; 7] = [60, 140, 90, 400, 50, 220, 110];
const ANSWERS: [usize; 9] = [500, 1400, 250, 900, 2600, 350, 1100, 150, 1800];
const NOTE: usize = 2500;
/// In memory before the thread begins. These are the ones that the model edits.
const KNOWN_FACTS: usize = 15;
/// A summary takes this many for each word that it may have.
const WORD: usize = 5;

#[derive(Default)]
pub struct Conversation {
    pub caching: Caching,
    pub first_request_bytes: usize,
    pub summaries: usize,
    /// What is left of the turn under way.
    calls: VecDeque<(&'static str, Value)>,
    answer: String,
}

impl Conversation {
    /// For an account that has no items yet.
    pub async fn hold(murre: &Murre, turns: usize) -> Self {
        let shared = Arc::new(Mutex::new(Self::default()));
        let playing = shared.clone();
        murre.model.on(move |request| playing.lock().reply(request));
        for fact in 0..KNOWN_FACTS {
            murre.ok("memory/add", json!({ "text": prose(turns + fact, 70) })).await;
        }
        let mut thread = Value::Null;
        for turn in 0..turns {
            if turn % 50 == 49 {
                murre.ok("memory/add", json!({ "text": prose(turn, 70) })).await;
            }
            let answer = prose(turn, ANSWERS[turn % ANSWERS.len()]);
            shared.lock().calls = calls_in(turn).into();
            shared.lock().answer = answer.clone();
            let message = prose(turn, MESSAGES[turn % MESSAGES.len()]);
            let mut run = murre.ask_with(&message, json!({ "thread": thread })).await;
            assert_eq!(run["text"], answer, "{run}");
            thread = run["thread"].take();
            murre.model.forget();
        }
        // A call that failed, or a fact that is only proposed, would leave the prompt as it was.
        let records = murre.records(json!({ "thread": thread, "limit": 1000 })).await;
        assert_eq!(records.iter().find(|record| record["outcome"] != "ok"), None);
        assert!(murre.ok("memory/list", json!({})).await["proposals"].is_null());
        std::mem::take(&mut *shared.lock())
    }

    fn reply(&mut self, request: &Value) -> Response {
        if self.caching.requests == 0 {
            self.first_request_bytes = request.to_string().len();
        }
        self.caching.add(request);
        let say = |text: &str| stream(&[json!({ "role": "assistant", "content": text })], Some("stop"));
        if let Some(words) = words_for_summary(request) {
            self.summaries += 1;
            return say(&prose(self.summaries, words * WORD));
        }
        let is_shown =
            |name: &str| request["tools"].as_array().unwrap().iter().any(|it| it["function"]["name"] == name);
        let (name, arguments) = match self.calls.pop_front_if(|(name, _)| is_shown(name)) {
            Some(call) => call,
            None => match self.calls.front() {
                Some((name, _)) => ("murre_find_tools", json!({ "query": name })),
                None => return say(&self.answer),
            },
        };
        let id = format!("call_{}", self.caching.requests);
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
        stream(&[json!({ "tool_calls": [call] })], Some("tool_calls"))
    }
}

/// None if it asks for no summary.
fn words_for_summary(request: &Value) -> Option<usize> {
    let instructions = request["messages"][0]["content"].as_str()?.strip_prefix("You keep the running summary")?;
    instructions.strip_suffix(" words.")?.rsplit(' ').next()?.parse().ok()
}

fn calls_in(turn: usize) -> Vec<(&'static str, Value)> {
    // Each round adds one item of each kind, so this is the id of its own.
    let round = turn / 20 + 1;
    let day = format!("2030-05-{:02}", round % 28 + 1);
    match turn % 20 {
        1 => vec![("tasks_add", json!({ "title": prose(turn, 40), "due": day }))],
        3 => vec![("calendar_list", json!({ "from": "2030-05-01", "to": "2030-05-31" }))],
        4 => vec![("notes_add", json!({ "title": format!("Plan {round}"), "text": prose(turn, NOTE) }))],
        6 => vec![("memory_add", json!({ "text": prose(turn, 70) }))],
        7 => vec![("notes_search", json!({ "query": "ferry" })), ("notes_read", json!({ "id": round }))],
        9 => vec![("calendar_add", json!({ "title": prose(turn, 30), "start": format!("{day}T09:30") }))],
        11 => vec![("tasks_list", json!({})), ("tasks_edit", json!({ "id": round, "done": round.is_multiple_of(2) }))],
        12 => vec![("contacts_add", json!({ "name": format!("Neighbour {round}") }))],
        14 => vec![("notes_read", json!({ "id": round.div_ceil(2) }))],
        16 => vec![("memory_edit", json!({ "id": round, "text": prose(turn, 70) }))],
        18 => vec![("notes_edit", json!({ "id": round, "append": prose(turn, 200) }))],
        _ => Vec::new(),
    }
}

/// About so many characters, which differ with the `number`.
fn prose(number: usize, chars: usize) -> String {
    const SENTENCES: [&str; 5] = [
        "The ferry leaves at half past nine, so we should be at the harbour by nine.",
        "Ask whether the cottage has a cot.",
        "If it rains on Saturday, the museum is a short walk from the square.",
        "The invoice for the roof is due at the end of the month.",
        "Nora prefers the early train, and does not eat fish.",
    ];
    let all = SENTENCES.iter().cycle().skip(number % SENTENCES.len()).flat_map(|it| it.chars().chain([' ']));
    format!("No. {number}: {}", all.take(chars).collect::<String>().trim_end())
}
