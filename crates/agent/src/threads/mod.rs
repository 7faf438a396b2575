//! Threads and their messages. Whoever changes a thread's runs locks the thread first.

pub mod messages;
pub mod model;
pub mod summary;

use murre_base::db::{Conn, FromRow, Json, Row, Tx};
use murre_base::search::Index;
use murre_base::text::{head, shorten};
use murre_base::{AccountId, Error, Result, RunId, ThreadId, Time};
use murre_gate::tokens::TokenId;
use murre_gate::{Context, Label, Name, Outsider, Source, Sources};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fold::files::File;

pub const WORDS: Index = Index("message_words");
pub const TITLE_WORDS: Index = Index("title_words");
const TITLE_CHARS: usize = 80;
const RECEIVED_SHOWN: u32 = 3;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Thread {
    pub id: ThreadId,
    pub title: String,
    pub agent: Name,
    pub room: Option<Name>,
    pub unread: bool,
    #[serde(default)]
    pub pinned: bool,
    /// One of its sources is untrusted.
    pub marked: bool,
    /// Where all that its model was shown came from.
    #[serde(default, skip_serializing_if = "Sources::is_empty")]
    #[schemars(extend("x-api-only" = true))]
    pub sources: Sources,
    /// The verified sender who began it by a channel.
    #[serde(skip)]
    pub sender: Option<String>,
    pub caller: Option<Outsider>,
    /// The one that was picked for it, in place of its agent's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-api-only" = true))]
    pub model: Option<String>,
    /// Of one with an outside caller.
    #[serde(default, skip_serializing_if = "ThreadState::is_open")]
    #[schemars(extend("x-api-only" = true))]
    pub state: ThreadState,
    /// The one that it came by, unless that is the app or the API.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-api-only" = true))]
    pub channel: Option<String>,
    pub created: Time,
    pub updated: Time,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ThreadState {
    #[default]
    Open,
    // A person answers, and the agent stays quiet.
    HandedOver,
    // The caller's next message opens it again.
    Closed,
}
murre_base::stored_as_word!(ThreadState);

impl ThreadState {
    fn is_open(&self) -> bool {
        *self == Self::Open
    }
}

pub const COLUMNS: &str = "id, title, agent, room, unread, sources, sender, caller, model, created, updated, pinned, \
    desk_state, came_by";

impl FromRow for Thread {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, title, agent, room, unread, sources): (_, _, _, _, _, Sources) = FromRow::from_row(row)?;
        Ok(Self {
            id,
            title,
            agent,
            room,
            unread,
            marked: sources.is_marked(),
            sources,
            sender: row.take()?,
            caller: row.json()?,
            model: row.take()?,
            created: row.take()?,
            updated: row.take()?,
            pinned: row.take()?,
            state: row.take()?,
            channel: row.take()?,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    User,
    Assistant,
    // Murre's own word, such as on a run that gave no answer.
    Notice,
    // What came from outside, and was put to no agent.
    Received,
    // A person's reply to an outside caller.
    Person,
}
murre_base::stored_as_word!(Role);

/// Whose threads a caller sees: the account's, or only those that one token began.
#[derive(Clone)]
pub struct Viewer {
    pub account: AccountId,
    pub token: Option<TokenId>,
}

impl Viewer {
    /// The condition on `threads`, with the account as `$1` and the token as `$2`.
    pub const SEES: &str = "threads.account = $1 AND (threads.token = $2 OR $2 IS NULL)";

    pub fn of(cx: &Context) -> Self {
        Self { account: cx.account().clone(), token: cx.confined_to() }
    }

    pub fn whole(account: &AccountId) -> Self {
        Self { account: account.clone(), token: None }
    }

    pub fn get(&self, conn: &mut Conn, id: &ThreadId) -> Result<Thread> {
        self.select(conn, id, "")
    }

    pub fn lock(&self, tx: &mut Tx, id: &ThreadId) -> Result<Thread> {
        self.select(tx, id, "FOR UPDATE")
    }

    fn select(&self, conn: &mut Conn, id: &ThreadId, lock: &str) -> Result<Thread> {
        let sql = format!("SELECT {COLUMNS} FROM threads WHERE id = $3 AND {} {lock}", Self::SEES);
        conn.get(&sql, &[&self.account, &self.token, id])?.ok_or_else(|| Error::missing("thread", id))
    }
}

/// What a new thread is made of.
pub struct NewThread<'a> {
    pub id: &'a ThreadId,
    pub agent: &'a Name,
    pub room: Option<&'a Name>,
    pub caller: &'a Option<Outsider>,
    pub begun_by: StartedBy<'a>,
    /// Its title, or its first message.
    pub about: &'a str,
}

pub enum StartedBy<'a> {
    Token(&'a TokenId),
    Thread(&'a ThreadId),
    /// Work or a schedule with no thread to report to.
    Murre,
}

impl Thread {
    /// For another thread that reads it. An outside caller's words are untrusted there.
    pub fn label(&self) -> Label {
        self.caller.iter().map(|_| Source::untrusted("caller")).collect::<Sources>().and(&self.sources).into()
    }
}

pub fn begin(tx: &mut Tx, account: &AccountId, thread: NewThread) -> Result<()> {
    insert(tx, account, &thread, "0, 0")
}

/// Begins a token's thread with the message that it is `about`, in a row that needs no change for that message.
pub fn begin_with_message(
    tx: &mut Tx,
    account: &AccountId,
    thread: NewThread,
    (run, files): (&RunId, &[File]),
) -> Result<Thread> {
    insert(tx, account, &thread, &format!("{}, 1", tx.dialect().next_id("messages")))?;
    let NewThread { id, agent, room, caller, about, .. } = thread;
    let now = tx.now();
    let sql = "INSERT INTO messages (id, thread, run, role, text, time, files)
               VALUES ((SELECT newest FROM threads WHERE id = $1), $1, $2, $3, $4, $5, $6)";
    let message = tx.insert(sql, &[id, run, &Role::User, &about, &now, &Json(names_of(files))])?;
    WORDS.add(tx, message, account, about)?;
    Ok(Thread {
        id: id.clone(),
        title: title_of(about),
        agent: agent.clone(),
        room: room.cloned(),
        unread: false,
        pinned: false,
        marked: false,
        sources: Sources::NONE,
        sender: None,
        caller: caller.clone(),
        model: None,
        state: ThreadState::Open,
        channel: None,
        created: now,
        updated: now,
    })
}

fn insert(tx: &mut Tx, account: &AccountId, thread: &NewThread, newest_and_changed: &str) -> Result<()> {
    let NewThread { id, agent, room, caller, begun_by, about } = thread;
    let (token, parent) = match begun_by {
        StartedBy::Token(token) => (token.as_str(), None),
        StartedBy::Thread(parent) => ("", Some(parent)),
        StartedBy::Murre => ("", None),
    };
    let sql = format!(
        "INSERT INTO threads (id, account, title, agent, room, parent, caller, token, created, updated, sender, newest, changed)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $9, (SELECT sender FROM threads WHERE id = $6), {newest_and_changed})"
    );
    tx.send(&sql, &[id, account, &title_of(about), agent, room, &parent, &Json(caller), &token, &tx.now()])
}

fn names_of(files: &[File]) -> Vec<&str> {
    files.iter().filter(|file| !file.is_page()).map(File::name).collect()
}

fn title_of(message: &str) -> String {
    let line = message.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    shorten(&head(line, TITLE_CHARS + 1).replace(char::is_control, " "), TITLE_CHARS).into()
}

/// For a thread that was made with no title and no message.
pub fn set_title(tx: &mut Tx, id: &ThreadId, first_message: &str) -> Result<()> {
    tx.execute("UPDATE threads SET title = $2 WHERE id = $1", &[id, &title_of(first_message)]).map(drop)
}

/// Makes a thread that is locked or new findable by its title. One that has it from a message is found by that.
pub fn index_title(tx: &mut Tx, account: &AccountId, id: &ThreadId) -> Result<()> {
    tx.execute("DELETE FROM thread_titles WHERE thread = $1", &[id])?;
    let entry = tx.insert("INSERT INTO thread_titles (thread) VALUES ($1)", &[id])?;
    let title: String = tx.one("SELECT title FROM threads WHERE id = $1", &[id])?;
    TITLE_WORDS.add(tx, entry, account, &title)
}

/// Who a message is from.
pub enum Author<'a> {
    User(&'a [File]),
    Agent(&'a Name),
    Person(&'a Name),
    Murre,
    Outside,
}

/// Returns the message's id.
pub fn post(
    tx: &mut Tx,
    account: &AccountId,
    (thread, run): (&ThreadId, &RunId),
    author: Author,
    text: &str,
) -> Result<i64> {
    let (role, agent, files) = match author {
        Author::User(files) => (Role::User, None, names_of(files)),
        Author::Agent(agent) => (Role::Assistant, Some(agent), Vec::new()),
        Author::Person(name) => (Role::Person, Some(name), Vec::new()),
        Author::Murre => (Role::Notice, None, Vec::new()),
        Author::Outside => (Role::Received, None, Vec::new()),
    };
    let sql = "INSERT INTO messages (thread, run, role, agent, text, time, files) VALUES ($1, $2, $3, $4, $5, $6, $7)";
    let now = tx.now();
    let id = tx.insert(sql, &[thread, run, &role, &agent, &text, &now, &Json(files)])?;
    WORDS.add(tx, id, account, text)?;
    let sql = "UPDATE threads SET newest = $2, updated = $3, unread = $4, changed = 1, parent = NULLIF(parent, ''),
               kept_unread = kept_unread * $4 WHERE id = $1";
    tx.send(sql, &[thread, &id, &now, &(role != Role::User)]).map(|()| id)
}

/// Keeps a new thread out of the inbox until its next message. Its `parent` is blank meanwhile.
pub fn unlist(tx: &mut Tx, id: &ThreadId) -> Result<()> {
    tx.execute("UPDATE threads SET parent = '', unread = 0 WHERE id = $1 AND parent IS NULL", &[id]).map(drop)
}

/// Posts Murre's own word, which neither brings the thread into the inbox nor leaves it unread.
pub fn post_quietly(tx: &mut Tx, account: &AccountId, place: (&ThreadId, &RunId), text: &str) -> Result<()> {
    let (parent, unread): (Option<ThreadId>, bool) =
        tx.one("SELECT parent, unread FROM threads WHERE id = $1", &[place.0])?;
    post(tx, account, place, Author::Murre, text)?;
    tx.execute("UPDATE threads SET parent = $2, unread = $3 WHERE id = $1", &[place.0, &parent, &unread]).map(drop)
}

pub fn set_state(tx: &mut Tx, id: &ThreadId, state: ThreadState) -> Result<()> {
    let sql = "UPDATE threads SET desk_state = $2, handovers = handovers + $3 WHERE id = $1";
    tx.execute(sql, &[id, &state, &(state == ThreadState::HandedOver)]).map(drop)
}

pub fn hand_to(tx: &mut Tx, id: &ThreadId, agent: &Name) -> Result<()> {
    tx.execute("UPDATE threads SET agent = $2, model = NULL WHERE id = $1", &[id, agent]).map(drop)
}

/// For a thread that is locked or new.
pub fn add_sources(tx: &mut Tx, id: &ThreadId, more: &Sources) -> Result<()> {
    if more.is_empty() {
        return Ok(());
    }
    let mut sources = tx.one("SELECT sources FROM threads WHERE id = $1", &[id])?;
    add_to_known(tx, id, &mut sources, more)
}

/// The same, where its `sources` are at hand.
pub fn add_to_known(tx: &mut Tx, id: &ThreadId, sources: &mut Sources, more: &Sources) -> Result<()> {
    if sources.add(more) {
        tx.send("UPDATE threads SET sources = $2 WHERE id = $1", &[id, &*sources])?;
    }
    Ok(())
}

pub fn set_sender(tx: &mut Tx, id: &ThreadId, address: &str) -> Result<()> {
    tx.execute("UPDATE threads SET sender = $2 WHERE id = $1", &[id, &address.to_lowercase()]).map(drop)
}

/// Notes that others will read its answers. Its runs, and those that they hand work to, are then shown no memory.
pub fn set_audience(tx: &mut Tx, id: &ThreadId) -> Result<()> {
    tx.execute("UPDATE threads SET has_audience = 1 WHERE id = $1", &[id]).map(drop)
}

/// The newest of what was received since the thread's last question, as files for the next one.
pub fn received_lately(conn: &mut Conn, id: &ThreadId) -> Result<Vec<File>> {
    let sql = "SELECT role, text FROM messages WHERE thread = $1 AND role IN ('user', 'received')
               ORDER BY id DESC LIMIT $2";
    let mut newest: Vec<(Role, String)> = conn.all(sql, &[id, &RECEIVED_SHOWN])?;
    newest.truncate(newest.iter().take_while(|(role, _)| *role == Role::Received).count());
    Ok(newest.into_iter().rev().map(|(_, text)| File::Text { name: "received message".into(), text }).collect())
}

/// Those with a new message or another unread mark since [`set_shown`], oldest first.
pub fn changed(conn: &mut Conn, account: &AccountId, most: u32) -> Result<Vec<ThreadId>> {
    let sql = "SELECT id FROM threads WHERE account = $1 AND changed = 1 AND parent IS NULL ORDER BY id LIMIT $2";
    conn.all(sql, &[account, &most])
}

/// For a thread that is locked.
pub fn set_shown(tx: &mut Tx, id: &ThreadId) -> Result<()> {
    tx.execute("UPDATE threads SET changed = 0 WHERE id = $1 AND changed = 1", &[id]).map(drop)
}

pub fn set_unread(tx: &mut Tx, id: &ThreadId, unread: bool) -> Result<()> {
    tx.execute("UPDATE threads SET unread = $2, kept_unread = $2 WHERE id = $1 AND unread <> $2", &[id, &unread])
        .map(drop)
}

/// Whether someone other than the person may read its answers: it, or the thread that handed it its work, has an
/// audience or was begun by a token for certain agents.
pub fn may_reach_others(conn: &mut Conn, id: &ThreadId) -> Result<bool> {
    let mut id = id.clone();
    loop {
        let sql = "SELECT token, NULLIF(parent, ''), has_audience FROM threads WHERE id = $1";
        match conn.one::<(String, _, bool)>(sql, &[&id])? {
            (_, _, true) => return Ok(true),
            (_, Some(parent), false) => id = parent,
            (token, None, false) => return murre_gate::tokens::is_for_agents(conn, &token),
        }
    }
}

/// For a room that is being deleted. Its threads stay, with the agent that spoke last.
pub fn leave_room(tx: &mut Tx, account: &AccountId, room: &Name) -> Result<()> {
    tx.execute("UPDATE threads SET room = NULL WHERE account = $1 AND room = $2", &[account, room]).map(drop)
}

/// True also if it is gone.
pub fn is_unread(conn: &mut Conn, id: &ThreadId) -> Result<bool> {
    Ok(conn.get("SELECT unread FROM threads WHERE id = $1", &[id])?.unwrap_or(true))
}
