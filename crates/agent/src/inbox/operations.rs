//! The `inbox` group.

use std::collections::HashSet;

use murre_base::db::Json;
use murre_base::{Error, Result, RunId, ThreadId, Time};
use murre_gate::audit::{self, Record};
use murre_gate::notices::{self, Notice};
use murre_gate::paging::{self, Cursor, Limit};
use murre_gate::{Area, Context, Effect, Name, Operation, Operations, Preview, Spec, approvals, name_of};
use murre_store::Reader;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::flags::{MarkRead, MarkUnread, Pin};
use super::{delete, recall, search};
use crate::fold::Attachment;
use crate::runs::accept::Sender;
use crate::runs::{self, Addressee};
use crate::threads::messages::Rating;
use crate::threads::summary::Summary;
use crate::threads::{COLUMNS, NewThread, Role, StartedBy, Thread, Viewer, begin, index_title};
use crate::{Run, Runtime, work};

const PREVIEW_CHARS: u32 = 200;

pub fn operations() -> Operations<Runtime> {
    Operations::default()
        .with::<Create>()
        .with::<List>()
        .with::<Read>()
        .with::<Search>()
        .with::<MarkRead>()
        .with::<MarkUnread>()
        .with::<Pin>()
        .with::<Rename>()
        .with::<super::SetModel>()
        .with::<ClearMark>()
        .with::<Delete>()
        .with_tool::<recall::Search>()
        .with_tool::<recall::Read>()
        .with_tool::<recall::Unread>()
        .and(super::desk::operations())
}

/// Makes an empty thread, for an agent or a room. `agent/ask` makes one by itself when it is given none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Create {
    /// From its first message, unless given.
    title: Option<String>,
    /// `assistant`, unless this or `room` is given.
    agent: Option<Name>,
    room: Option<Name>,
}

impl Operation<Runtime> for Create {
    const SPEC: Spec = Spec::api_and_mcp("inbox/create", Effect::Local, Area::Chat);
    type Output = Thread;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Thread> {
        let id = ThreadId::generate();
        let title = self.title.as_deref().map(title).transpose()?.unwrap_or_default();
        let sender = Sender::of(cx)?;
        let viewer = Viewer::of(cx);
        cx.concerns(&id);
        cx.commit(move |tx, account| {
            let addressee = Addressee::find(tx, account, (self.agent, self.room), None, sender.only_agents.as_deref())?;
            let caller = &sender.caller_for(&addressee, None)?;
            let Addressee { agent, room } = addressee;
            let room = room.as_ref().map(|room| &room.name);
            let begun_by = StartedBy::Token(&sender.token);
            begin(tx, account, NewThread { id: &id, agent: &agent.name, room, caller, begun_by, about: "" })?;
            // The inbox is in the order of its messages' ids, so the thread takes one.
            let sql = "INSERT INTO messages (thread, run, role, text, time) VALUES ($1, '', '', '', 0)";
            let place = tx.insert(sql, &[&id])?;
            tx.execute("DELETE FROM messages WHERE id = $1", &[&place])?;
            tx.execute("UPDATE threads SET newest = $2, title = $3 WHERE id = $1", &[&id, &place, &title])?;
            if !title.is_empty() {
                index_title(tx, account, &id)?;
            }
            viewer.get(tx, &id)
        })
        .await
    }
}

/// Lists threads, the one with the newest message first.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// Only those with an answer that has not been read.
    #[serde(default)]
    pub unread: bool,
    /// Only those that are pinned, or only the others.
    pub pinned: Option<bool>,
    /// Only this agent's.
    pub agent: Option<Name>,
    /// Only those that came by it, such as widget or mail. `api` is the API and the app.
    pub channel: Option<String>,
    /// Only those that wait for your yes, are handed over, are closed, are open, or have an answer that was rated bad.
    pub state: Option<Filter>,
    #[serde(default, skip_serializing_if = "Limit::is_unset")]
    pub limit: Limit,
    pub cursor: Option<Cursor>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    Waiting,
    HandedOver,
    Closed,
    Open,
    RatedBad,
}
murre_base::stored_as_word!(Filter);

impl Filter {
    fn condition(self) -> &'static str {
        match self {
            Self::Waiting => {
                "id IN (SELECT thread FROM runs WHERE account = $1 AND transcript IS NULL AND status = 'waiting')"
            }
            Self::HandedOver => "desk_state <> 'open' AND desk_state = 'handed_over'",
            Self::Closed => "desk_state <> 'open' AND desk_state = 'closed'",
            Self::Open => "desk_state = 'open'",
            Self::RatedBad => "EXISTS (SELECT 1 FROM messages WHERE thread = threads.id AND rating = 'bad')",
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    #[serde(flatten)]
    pub thread: Thread,
    /// The first 200 characters of its newest message.
    pub preview: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Threads {
    pub threads: Vec<Listed>,
    /// For a `full` or `device` token, on the first page: what needs the person's attention.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-api-only" = true))]
    pub notices: Vec<Notice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Cursor>,
}

impl Operation<Runtime> for List {
    const SPEC: Spec = Spec::api_and_mcp("inbox/list", Effect::Read, Area::Threads);
    type Output = Threads;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Threads> {
        let before: i64 = paging::after(&self.cursor, i64::MAX)?;
        let token = cx.confined_to();
        let with_notices = cx.may_call(name_of::<approvals::List, _>()).is_ok() && self.cursor.is_none();
        let pinned = self.pinned.map_or(String::new(), |pinned| format!("AND pinned = {}", u8::from(pinned)));
        let state = self.state.map_or(String::new(), |state| format!("AND {}", state.condition()));
        let preview = format!("SELECT substr(text, 1, {PREVIEW_CHARS}) FROM messages WHERE messages.id = newest");
        let sql = format!(
            "SELECT newest, COALESCE(({preview}), ''), {COLUMNS} FROM threads WHERE {} {pinned} {state}
             AND (agent = $6 OR $6 IS NULL) AND (COALESCE(came_by, 'api') = $7 OR $7 IS NULL)
             AND parent IS NULL AND newest < $3 AND unread >= $4 ORDER BY newest DESC LIMIT $5",
            Viewer::SEES
        );
        cx.read(move |conn, account| {
            let mut rows: Vec<(i64, String, Thread)> = conn
                .all(&sql, &[account, &token, &before, &self.unread, &self.limit.rows(), &self.agent, &self.channel])?;
            let next = self.limit.cut(&mut rows, |(newest, ..)| *newest);
            let notices = if with_notices { notices::of_account(conn, account)? } else { Vec::new() };
            let threads = rows.into_iter().map(|(_, preview, thread)| Listed { thread, preview }).collect();
            Ok(Threads { threads, notices, next })
        })
        .await
    }
}

/// Reads a thread's newest messages, in the order that they were written. `next` leads to older ones.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    pub id: ThreadId,
    #[serde(default, skip_serializing_if = "Limit::is_unset")]
    pub limit: Limit,
    pub cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
pub struct Message {
    pub id: i64,
    pub role: Role,
    /// Who wrote an answer: an agent or, with the role `person`, a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Name>,
    pub text: String,
    /// The names of those that came with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// For the result of work in the background: what it was about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work: Option<String>,
    /// Empty for what belongs to no run, such as mail that was put to no agent.
    pub run: RunId,
    /// It was asked again or edited, so no model is shown it any more.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replaced: bool,
    /// What the outside caller thought of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rating: Option<Rating>,
    pub time: Time,
    /// For a `full` token: the audit records of the calls that led to this.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-api-only" = true))]
    pub calls: Vec<Record>,
    /// The images, sounds and files that those calls returned, or the images that an outside caller sent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-api-only" = true))]
    pub attachments: Vec<Attachment>,
}

#[derive(Serialize, JsonSchema)]
pub struct Messages {
    pub thread: Thread,
    pub messages: Vec<Message>,
    /// What its model is shown in place of the older messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The runs that are not over.
    pub runs: Vec<Run>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Cursor>,
}

impl Operation<Runtime> for Read {
    const SPEC: Spec = Spec::api_and_mcp("inbox/read", Effect::Read, Area::Threads);
    type Output = Messages;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Messages> {
        let before: i64 = paging::after(&self.cursor, i64::MAX)?;
        let viewer = Viewer::of(cx);
        let with_calls = cx.is_person();
        cx.read(move |conn, account| {
            let thread = viewer.get(conn, &self.id)?;
            type Posted = (Role, Option<Name>, String, RunId, Time, Json<Vec<String>>);
            let sql = "SELECT id, rating, role, agent, text, run, time, files FROM messages
                       WHERE thread = $1 AND id < $2 ORDER BY id DESC LIMIT $3";
            let mut rows: Vec<(i64, _, Posted)> = conn.all(sql, &[&self.id, &before, &self.limit.rows()])?;
            let next = self.limit.cut(&mut rows, |row| row.0);
            let mut messages = Vec::new();
            let mut shown = HashSet::new();
            for (id, rating, (role, agent, text, run, time, Json(files))) in rows {
                // In a room, a run has several answers. What it did stands beside the last.
                let is_last = role != Role::User && !run.as_str().is_empty() && shown.insert(run.clone());
                let calls = if is_last && with_calls { audit::of_run(conn, account, &run)? } else { Vec::new() };
                let attachments = match role {
                    Role::User if thread.caller.is_some() && !files.is_empty() => {
                        runs::results::images_sent(conn, &run)?
                    }
                    _ if is_last => runs::attachments(conn, &run)?,
                    _ => Vec::new(),
                };
                let work = if is_last { work::posted_as(conn, &run, &self.id)? } else { None };
                let replaced = runs::regenerate::is_replaced(conn, &run)?;
                messages.push(Message {
                    id,
                    role,
                    agent,
                    text,
                    files,
                    work,
                    run,
                    replaced,
                    rating,
                    time,
                    calls,
                    attachments,
                });
            }
            messages.reverse();
            let summary = Summary::of(conn, &self.id)?.map(|summary| summary.text);
            Ok(Messages { thread, messages, summary, runs: runs::unfinished_in(conn, account, &self.id)?, next })
        })
        .await
    }
}

/// Searches messages and the titles of threads, best match first. Those that hold every word come before the rest.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Case and accents do not matter. A word of three letters or more also finds words that begin with it.
    pub query: String,
    #[serde(default, skip_serializing_if = "Limit::is_unset")]
    pub limit: Limit<100>,
    pub cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
pub struct Hit {
    pub thread: ThreadId,
    pub title: String,
    pub message: i64,
    pub role: Role,
    /// The part that matches best.
    pub text: String,
    pub time: Time,
}

#[derive(Serialize, JsonSchema)]
pub struct Hits {
    pub hits: Vec<Hit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Cursor>,
}

impl Operation<Runtime> for Search {
    const SPEC: Spec = Spec::api_and_mcp("inbox/search", Effect::Read, Area::Inbox);
    type Output = Hits;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Hits> {
        let (found, next) = search::page(cx, &self.query, (self.limit, &self.cursor), 200).await?;
        let hits = found.into_iter().map(|(thread, message)| Hit {
            thread: thread.id,
            title: thread.title,
            message: message.id,
            role: message.role,
            text: message.text,
            time: message.time,
        });
        Ok(Hits { hits: hits.collect(), next })
    }
}

/// Gives a thread another title.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rename {
    id: ThreadId,
    /// One line of at most 200 characters.
    title: String,
}

impl Operation<Runtime> for Rename {
    const SPEC: Spec = Spec::api_and_mcp("inbox/rename", Effect::Local, Area::Inbox);
    type Output = Thread;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Thread> {
        let title = title(&self.title)?;
        let viewer = Viewer::of(cx);
        cx.concerns(&self.id);
        cx.commit(move |tx, account| {
            let thread = viewer.lock(tx, &self.id)?;
            tx.execute("UPDATE threads SET title = $2, changed = 1 WHERE id = $1", &[&self.id, &title])?;
            index_title(tx, account, &self.id).map(|()| Thread { title, ..thread })
        })
        .await
    }
}

fn title(given: &str) -> Result<String> {
    let title =
        Some(given.trim()).filter(|it| (1..=200).contains(&it.chars().count()) && !it.contains(char::is_control));
    title.map(Into::into).ok_or_else(|| Error::invalid("`title` is one line of 1 to 200 characters"))
}

/// Vouches for all that a thread has read so far, so that it is no longer marked.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClearMark {
    id: ThreadId,
}

impl Operation<Runtime> for ClearMark {
    const SPEC: Spec = Spec::api("inbox/clear_mark", Effect::Local, Area::Approvals);
    type Output = Thread;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Thread> {
        cx.concerns(&self.id);
        let viewer = Viewer::of(cx);
        cx.commit(move |tx, _| {
            let vouched = viewer.lock(tx, &self.id)?.sources.vouched();
            tx.execute("UPDATE threads SET sources = $2, changed = 1 WHERE id = $1", &[&self.id, &vouched])?;
            viewer.get(tx, &self.id)
        })
        .await
    }
}

/// Deletes a thread with its messages and runs. The audit record keeps its calls, without their arguments.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    id: ThreadId,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Deleted {
    id: ThreadId,
}

impl Operation<Runtime> for Delete {
    const SPEC: Spec = Spec::api("inbox/delete", Effect::Irreversible, Area::Inbox);
    type Output = Deleted;

    async fn call(self, runtime: &Runtime, cx: &Context) -> Result<Deleted> {
        let runtime = runtime.clone();
        let gate = cx.gate().clone();
        let viewer = Viewer::of(cx);
        cx.commit(move |tx, _| delete(&runtime, &gate, tx, &viewer, &self.id).map(|()| Deleted { id: self.id })).await
    }

    fn preview(&self, store: &mut Reader) -> Result<Option<Preview>> {
        let account = store.account();
        let conn = store.conn();
        let viewer = Viewer { account: account.clone(), token: None };
        Ok(Preview::of("Delete the thread", &viewer.get(conn, &self.id)?.title))
    }
}
