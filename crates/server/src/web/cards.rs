//! Approval cards: what will happen, with which arguments, and why Murre asks.

use maud::{Markup, html};
use murre_base::text::shorten;
use murre_gate::Effect;
use murre_gate::approvals::{Approval, Kind};
use serde_json::{Value, json};

use super::fields::hidden;
use super::form::{Form, Outcome, Posted};
use super::text::{arguments, visible, who};
use super::visit::Visit;

pub fn card(visit: &Visit, approval: &Approval, links_to_thread: bool) -> Markup {
    let (is_unknown, is_stop_line) = (approval.kind == Kind::UnknownOutcome, approval.effect == Effect::Irreversible);
    let (group, verb) = approval.tool.split_once('/').unwrap_or_default();
    let asker = approval.agent.as_ref().map_or_else(|| who(&approval.caller), ToString::to_string);
    let can_remember = !is_stop_line && approval.agent.is_some() && approval.on_behalf_of.is_none();
    let answers: &[(&str, &str)] = match (is_unknown, can_remember) {
        (true, _) => &[("happened", "It happened"), ("retry", "Run it again"), ("deny", "Drop it")],
        (_, true) => &[
            ("allow", "Allow once"),
            ("allow thread", "For this thread"),
            ("allow always", "Always"),
            ("deny", "Deny"),
        ],
        _ => &[("allow", "Allow once"), ("deny", "Deny")],
    };
    html! {
        section.card.stop[is_stop_line].unknown[is_unknown] id=(approval.id) {
            p.eyebrow {
                @if is_unknown { "Did this happen?" } @else if is_stop_line { "Stop line: this cannot be undone" }
                @else { "Needs your yes" }
            }
            h2 {
                (visible(&asker)) @if is_unknown { " tried to run " } @else { " wants to run " }
                code { (visible(verb)) } " on " (visible(group))
            }
            @if let Some(tool) = visit.app.gate.granted(&visit.caller, &approval.tool) {
                p.quiet {
                    "Its server says: " (visible(&shorten(tool.description.lines().next().unwrap_or_default(), 200)))
                }
            }
            (arguments(&approval.arguments))
            p.quiet {
                "Murre asks because " (visible(&approval.reason)) ". "
                @if is_unknown { "Check in " (visible(group)) " before you answer. " }
                @if let Some(caller) = &approval.on_behalf_of {
                    "It is for the outside caller " code { (visible(&json!(caller).to_string())) } ". "
                }
                @if let Some(expires) = approval.expires {
                    "With no answer by " (visit.when(expires)) ", it is denied. "
                }
                @if let (true, Some(thread)) = (links_to_thread, &approval.thread) {
                    a href={ "/threads/" (thread) } { "Open the thread" }
                }
            }
            form.answers method="post" action="/decide" {
                (hidden("id", approval.id.as_str()))
                @for (place, (answer, label)) in answers.iter().enumerate() {
                    button.primary[place == 0 && !is_unknown] name="answer" value=(answer)
                        title=[answer.contains(' ').then_some("This agent and tool, with any arguments")] { (label) }
                }
            }
        }
    }
}

pub async fn decide(visit: Visit, Form { fields, .. }: Form) -> Posted {
    let (id, mut answer) = (fields.text("id"), fields.text("answer").split(' '));
    visit
        .call::<Value>("approval/decide", json!({ "id": id, "decision": answer.next(), "remember": answer.next() }))
        .await?;
    Ok(Outcome::show(html! { p.meta id=(id) role="status" { "Decided." } }))
}
