//! One change with its Undo, and one call that went outside, as every page shows them.

use maud::{Markup, html};
use murre_gate::approvals::Answer;
use murre_gate::audit::Outcome;
use murre_history::{Change, OutsideCall, Undo};
use serde_json::Value;

use super::{history_of, redo};
use crate::pages::activity::grounds;
use crate::pages::fields::action;
use crate::pages::session::Session;
use crate::pages::text::{arguments, visible, who};

/// For a list. `is_open` shows its difference at once.
pub fn row(session: &Session, change: &Change, is_open: bool) -> Markup {
    html! {
        li {
            .row {
                div { (summary(change)) (byline(session, change)) }
                (button(change, "Undo"))
            }
            @if is_open { (difference(change)) }
            @else { details.aside { summary { "What changed" } (difference(change)) (history_link(change)) } }
        }
    }
}

/// Undoes this change alone, or redoes it if it is undone.
pub fn button(change: &Change, undo_label: &str) -> Markup {
    html! {
        @if change.undone { (redo::button(change)) }
        @else { (action::<Undo, _>(undo_label).with("id:json", &change.id.to_string())) }
    }
}

pub fn summary(change: &Change) -> Markup {
    html! {
        span.words { (visible(&change.summary)) }
        @if change.undone { " " span.tag { "undone" } }
    }
}

pub fn byline(session: &Session, change: &Change) -> Markup {
    html! {
        small.byline {
            (visible(&change.agent.clone().unwrap_or_else(|| who(&change.caller))))
            " · " (session.when(change.time))
            // A refused undo names the later change by this number.
            " · change " (change.id)
            @if let Some(thread) = &change.thread { " · " a href={ "/threads/" (thread) } { "Thread" } }
        }
    }
}

pub fn history_link(change: &Change) -> Markup {
    html! {
        @if let [only] = &change.items[..] {
            p.meta { a href=(history_of(&only.kind, &only.item)) { "History of this " (only.kind) } }
        }
    }
}

pub fn difference(change: &Change) -> Markup {
    let repeats_summary = |line: &str| change.items.len() == 1 && change.summary.starts_with(line);
    html! {
        @if !change.difference.is_empty() {
            .changes.boxed {
                @for line in change.difference.lines() {
                    @match line.split_at_checked(1).unwrap_or_default() {
                        ("-", words) => del { (visible(words)) },
                        ("+", words) => ins { (visible(words)) },
                        (" ", words) => div { (visible(words)) },
                        _ if repeats_summary(line) => {},
                        _ => .subject { (visible(line)) },
                    }
                }
            }
        }
    }
}

/// With the rule or the yes that let it through.
pub fn outside_row(session: &Session, call: &OutsideCall) -> Markup {
    html! {
        li {
            div {
                code { (visible(&call.tool)) }
                @match (call.outcome, call.answer) {
                    (Some(Outcome::Ok), _) => {}
                    (_, Some(Answer::Happened)) => { " " span.tag { "you said it happened" } }
                    (_, Some(Answer::Retry)) => { " " span.tag.bad { "unknown, you said to run it again" } }
                    (Some(outcome), _) => { " " span.tag.bad { (outcome) } }
                    (None, _) => { " " span.tag { "under way" } }
                }
                small.byline {
                    @if let Some(agent) = &call.agent { (agent) " · " }
                    (session.when(call.time))
                    @if let Some(reason) = &call.reason { " · Allowed because " (grounds(reason, true, true)) }
                    @if let Some(thread) = &call.thread { " · " a href={ "/threads/" (thread) } { "Thread" } }
                }
            }
            details.aside {
                summary { "What was sent" }
                // Long arguments are cut, and then are no JSON.
                @if let Ok(whole) = call.arguments.parse::<Value>() { (arguments(&whole)) }
                @else { pre { (visible(&call.arguments)) } }
            }
        }
    }
}
