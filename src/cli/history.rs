//! History for people: changes with their differences, what an undo took back, and the calls that stay done.

use serde_json::Value;

use super::show::{items, line};
use super::terminal::{harmless, say};

pub fn changes(data: &Value) {
    if data["changes"][0].is_null() {
        say("No changes.");
    }
    for change in items(&data["changes"]) {
        let [id, summary, time, operation] = ["id", "summary", "time", "operation"].map(|field| line(&change[field]));
        let standing = if change["undone"] == true { " (undone)" } else { "" };
        say(format_args!("{id}: {summary}{standing}"));
        say(format_args!("  {time}, {operation}, by {}", author(change)));
        // Indented, so that no line of an item's text can pass for a change.
        for changed in harmless(change["difference"].as_str().unwrap_or_default()).lines() {
            say(format!("    {changed}").trim_end());
        }
        say("");
    }
}

pub fn undone(data: &Value) {
    let ids = line(&data["undone"]);
    match items(&data["undone"]).count() {
        0 => say("The run changed nothing in Murre."),
        1 => say(format_args!("Undid change {ids}.")),
        _ => say(format_args!("Undid changes {ids}.")),
    }
    if let Some(id) = data["id"].as_i64() {
        say(format_args!("To redo: murre history undo --id {id}"));
    }
    if data["not_undone"][0].is_object() {
        say("\nThese calls went outside, and stay done:");
        items(&data["not_undone"]).for_each(call);
    }
}

pub fn restored(data: &Value) {
    say(format_args!("Restored, in change {}.", line(&data["id"])));
}

pub fn outside(data: &Value) {
    if data["calls"][0].is_null() && data["next"].is_null() {
        say("No calls.");
    }
    items(&data["calls"]).for_each(call);
}

fn call(call: &Value) {
    let [tool, arguments, time] = ["tool", "arguments", "time"].map(|field| line(&call[field]));
    let outcome = match call["answer"].as_str() {
        Some("happened") => "you said it happened",
        Some("retry") => "unknown, you said to run it again",
        _ => call["outcome"].as_str().unwrap_or("under way"),
    };
    say(format_args!("{tool} {arguments}: {outcome}"));
    say(format_args!("  {time}, by {}", author(call)));
    if !call["reason"].is_null() {
        say(format_args!("  Allowed because {}", line(&call["reason"])));
    }
}

/// With the run, which is what `--run` takes.
fn author(record: &Value) -> String {
    let who = line(if record["agent"].is_null() { &record["caller"] } else { &record["agent"] });
    if record["run"].is_null() { who } else { format!("{who} in {}", line(&record["run"])) }
}
