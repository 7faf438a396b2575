//! The first page: one input, which moves below the thread that it begins.

use axum::extract::Path;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use murre_agent::{Run, Thread, inbox};
use murre_base::{Error, Result};
use murre_gate::{Request, name_of};
use serde_json::json;

use super::agents::names;
use super::fields::{action, action_at, field, hidden};
use super::form::{Form, Outcome, Posted, address, path_of};
use super::inbox::pin;
use super::layout::{Failure, Page};
use super::session::Session;
use super::{rooms, start, thread};

pub async fn home(session: Session) -> Result<Response, Failure> {
    let model = session.call(murre_providers::ListProviders {}).await?.default;
    if model.is_none() && session.me.admin && session.is_full && session.query.given("to").is_none() {
        return Ok(Redirect::to("/setup").into_response());
    }
    let agents = names(&session).await?;
    let rooms = rooms::all(&session).await?.into_iter().map(|listed| listed.room.name).collect();
    let chosen = session.query.given("to").unwrap_or("agent:assistant");
    let addressee = html! {
        select name="to" aria-label="Who answers" {
            @for (kind, label, names) in [("agent", "Agents", agents), ("room", "Rooms", rooms)] {
                @if !names.is_empty() {
                    optgroup label=(label) {
                        @for name in names {
                            @let value = format!("{kind}:{name}"); option value=(value) selected[value == chosen] {
                                (name)
                            }
                        }
                    }
                }
            }
        }
    };
    let content = html! {
        #ask .fresh {
            header #heading { h1 { "What should be done?" } }
            #thread {}
            (composer(addressee))
            (start::steps(&session, model.as_deref()).await?)
            @if session.is_full && !session.me.has_password && (session.me.admin || !murre_sso::is_on(&session.app.gate)) {
                p #no-password .quiet { a href="/account" { "Set a password" } ", so that you can always sign in again." }
            }
        }
    };
    Ok(session.page_with_threads("", "Ask", content).await.into_response())
}

pub async fn page(session: Session, Path(id): Path<String>) -> Page {
    let read = thread::load(&session, &id).await?;
    if read.thread.unread {
        // Opening it is what undoes "Mark unread". With a full disk, reading must still work.
        let _ = session.call(inbox::MarkRead { id: read.thread.id.clone(), shown: None }).await;
    }
    let content = html! {
        #ask {
            (heading(&read.thread))
            (thread::render(&read, &session).await?)
            @match &read.thread.caller {
                Some(caller) => (super::customer::forms(&session, &read.thread, caller)),
                None => (composer(in_thread(&read.thread))),
            }
        }
    };
    session.page_with_threads(read.thread.id.as_str(), &read.thread.title, content).await
}

pub async fn send(session: Session, Form { fields, headers }: Form) -> Posted {
    let files =
        fields.all("file_name").zip(fields.all("file")).map(|(name, base64)| json!({ "name": name, "base64": base64 }));
    let mut arguments = json!({ "prompt": fields.text("prompt"), "wait_seconds": 0 });
    if fields.given("file_name").is_some() {
        arguments["files"] = files.collect();
    }
    if let Some(voice) = fields.given("voice") {
        arguments["voice"] = voice.into();
    }
    if let Some((kind @ ("agent" | "room" | "thread"), name)) = fields.text("to").split_once(':') {
        arguments[kind] = name.into();
    }
    let idempotency_key = headers.get("idempotency-key").and_then(|key| key.to_str().ok()).map(Into::into);
    let ask = Request { idempotency_key, ..Request::new(name_of::<murre_agent::Ask, _>(), arguments) };
    let run: Run = serde_json::from_value(session.send_json(ask).await?).map_err(Error::from)?;
    let read = thread::load(&session, run.thread.as_str()).await?;
    let html = html! {
        (heading(&read.thread)) #addressee { (in_thread(&read.thread)) } (thread::render(&read, &session).await?)
    };
    Ok(Outcome::show(html).at(format!("/threads/{}", run.thread)))
}

fn composer(addressee: Markup) -> Markup {
    html! {
        form #composer method="post" action="/ask" {
            textarea name="prompt" rows="2" required autofocus aria-label="Your message"
            placeholder="Ask, or say what to do" {}
            ul #files aria-label="Attached files" {}
            .row {
                #addressee { (addressee) }
                label.button.plain { "Attach" input.unseen type="file" multiple; }
                button #record .button.plain type="button" hidden { "Record" }
                button.primary { "Send" }
            }
        }
    }
}

fn in_thread(thread: &Thread) -> Markup {
    html! {
        (hidden("to", &format!("thread:{}", thread.id))) span.quiet {
            "To " (thread.room.as_ref().unwrap_or(&thread.agent))
        }
    }
}

fn heading(thread: &Thread) -> Markup {
    let again = thread.room.as_ref().map_or(format!("agent:{}", thread.agent), |room| format!("room:{room}"));
    html! {
        header #heading .row {
            (thread::title_heading(thread))
            (pin(thread))
            a.button.plain href=(address("/", &[("to", &again)])) { "New" }
            details.menu {
                summary.button.plain { "More" }
                .stack {
                    form.stack method="post" action=(path_of::<inbox::Rename, _>()) {
                        (hidden("id", thread.id.as_str()))
                        (field("Title", "title").value(&thread.title).required())
                        button { "Rename" }
                    }
                    (thread::model_form(thread))
                    @if thread.room.is_none() {
                        a.button href=(address("/agent/rehearsal", &[("name", &thread.agent), ("thread", thread.id.as_str())])) { "Rehearse" }
                    }
                    @if thread.caller.is_none() { (super::desk::skills::offer(&thread.id)) }
                    .row {
                        (action::<inbox::MarkUnread, _>("Mark unread").with("id", thread.id.as_str()).then("/inbox"))
                        (action_at("Delete", "/inbox/delete").with("id", thread.id.as_str())
                            .confirm("Delete this thread for good?"))
                    }
                }
            }
        }
    }
}
