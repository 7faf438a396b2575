//! The parts of a thread with an outside caller: who has it, replying in person, and writing as a trial customer.

use maud::{Markup, html};
use murre_agent::inbox::desk::{Close, HandBack, Reply};
use murre_agent::{Thread, ThreadState};
use murre_gate::Outsider;
use serde_json::{Value, json};

use super::fields::{action, field, hidden};
use super::form::{Form, Outcome, Posted, path_of};
use super::session::Session;
use super::text::visible;

/// In place of a visitor's id, for a caller whom the person has made up.
const TRIAL: &str = "trial";

pub fn who(thread: &Thread, caller: &Outsider) -> Markup {
    let mut fields = json!(caller);
    fields.as_object_mut().map(|fields| fields.shift_remove(Outsider::ANONYMOUS));
    html! {
        p #caller .note {
            @if caller.is_anonymous() { "With an anonymous visitor" } @else { "With an outside caller: " code { (visible(&fields.to_string())) } }
            @if let Some(channel) = &thread.channel { ", by " (channel) }
        }
    }
}

/// It stands in the live part of the page, under the messages.
pub fn state(thread: &Thread) -> Markup {
    let id = thread.id.as_str();
    html! {
        #desk-state .note.row {
            p role="status" {
                @match thread.state {
                    ThreadState::Open => { (thread.agent) " is answering. If you reply, it goes quiet." },
                    ThreadState::HandedOver => { "You have this conversation, and " (thread.agent) " is quiet." },
                    ThreadState::Closed => "It is closed. If they write again, it opens.",
                }
            }
            .buttons {
                @if thread.state == ThreadState::HandedOver { (action::<HandBack, _>("Hand back").with("id", id)) }
                @if thread.state != ThreadState::Closed { (action::<Close, _>("Close").with("id", id)) }
            }
        }
    }
}

pub fn forms(session: &Session, thread: &Thread, caller: &Outsider) -> Markup {
    let own_name = Some(&*session.me.name).filter(|name| *name != "owner");
    html! {
        @if caller.field(Outsider::ANONYMOUS).is_some_and(|id| id == TRIAL) {
            form.stack.reply method="post" action="/agent/try" data-stays data-clears data-done="Sent" {
                (hidden("thread", thread.id.as_str())) (hidden("caller", &json!(caller).to_string()))
                (field("The customer writes", "prompt").lines(2).required())
                button.primary { "Send as the customer" }
            }
        }
        form.stack.reply method="post" action=(path_of::<Reply, _>()) data-stays data-clears data-done="Sent" {
            (hidden("id", thread.id.as_str()))
            (field("Your reply to the customer", "text").lines(3).required())
            @if own_name.is_none() { (field("Your name, as they see it", "name?").example("The team").autocomplete("given-name")) }
            .buttons { button.primary { "Reply" } button name="hand_back:json" value="true" { "Reply and hand back" } }
        }
    }
}

pub async fn ask(session: Session, Form { fields, .. }: Form) -> Posted {
    let mut arguments = json!({ "prompt": fields.text("prompt"), "agent": fields.given("agent"), "wait_seconds": 0 });
    arguments["thread"] = fields.given("thread").into();
    arguments["caller"] = fields.text("caller").parse().unwrap_or_else(|_| {
        let given = fields.under("caller").filter(|(_, value)| !value.trim().is_empty());
        let mut caller: Value = given.map(|(name, value)| (name, value.trim())).collect();
        caller[Outsider::ANONYMOUS] = TRIAL.into();
        caller
    });
    let run = session.submit::<murre_agent::Ask, _>(arguments).await?;
    Ok(Outcome::go(format!("/threads/{}", run.thread)))
}
