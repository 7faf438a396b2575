//! Notes: what the person wants kept. A model reads them through these tools, and never gets them unasked.

use murre_base::db::{Conn, FromRow, Row, Tx};
use murre_base::search::{Index, Query};
use murre_base::text::shorten;
use murre_base::{AccountId, Error, Kind, Result, Time};
use murre_gate::paging::{self, Cursor, Limit};
use murre_gate::{Context, Effect, Operation, Operations, Spec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Services;
use crate::deletion::{Deleted, delete};
use crate::limits::{Text, check_room};

/// Limit: Notes of an account.
const NOTES: u32 = 20_000;
/// Limit: A note.
const TEXT_CHARS: usize = 100_000;
const TITLE_CHARS: usize = 200;
const EXCERPT_CHARS: usize = 300;
const WORDS: Index = Index("note_words");

pub fn operations() -> Operations<Services> {
    Operations::default().with::<Add>().with::<Read>().with::<Edit>().with::<Search>().with::<List>().with::<Delete>()
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Note {
    id: i64,
    title: String,
    /// A run that had read untrusted content wrote some of it.
    untrusted: bool,
    created: Time,
    updated: Time,
    /// Whole from `notes/read` alone.
    text: String,
}

impl FromRow for Note {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, title, untrusted, created, updated, text) = FromRow::from_row(row)?;
        Ok(Self { id, title, untrusted, created, updated, text })
    }
}

impl Note {
    fn get(conn: &mut Conn, account: &AccountId, id: i64, lock: &str) -> Result<Self> {
        let sql = format!(
            "SELECT id, title, untrusted, created, updated, text FROM notes WHERE account = $1 AND id = $2 {lock}"
        );
        conn.get(&sql, &[account, &id])?.ok_or_else(|| Error::missing("note", id))
    }

    /// A note with no title is called by its first line.
    fn save(mut self, tx: &mut Tx, account: &AccountId) -> Result<Self> {
        if self.text.chars().count() > TEXT_CHARS {
            return Err(Error::new(Kind::TooLarge, "a note has at most 100,000 characters").hint("begin another"));
        } else if self.title.is_empty() {
            let first = self.text.lines().next().ok_or_else(|| Error::invalid("the note's `text` is empty"))?;
            self.title = shorten(first.trim_start_matches('#').trim(), 80).into();
        }
        let sql = "UPDATE notes SET title = $2, untrusted = $3, updated = $4, text = $5 WHERE id = $1";
        tx.execute(sql, &[&self.id, &self.title, &self.untrusted, &self.updated, &self.text])?;
        WORDS.remove(tx, self.id)?;
        WORDS.add(tx, self.id, account, &format!("{} {}", self.title, self.text))?;
        Ok(self.in_short())
    }

    fn in_short(self) -> Self {
        Self { text: shorten(&self.text, EXCERPT_CHARS).into(), ..self }
    }
}

/// Saves a note, to remember something for later.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Add {
    text: Text<TEXT_CHARS>,
    title: Option<Text<TITLE_CHARS>>,
}

impl Operation<Services> for Add {
    const SPEC: Spec = Spec::service("notes/add", Effect::Local);
    type Output = Note;

    async fn call(self, _: &Services, cx: &Context) -> Result<Note> {
        let (untrusted, title) = (cx.is_marked(), self.title.unwrap_or_default().on_one_line());
        cx.commit(move |tx, account| {
            check_room(tx, account, "notes", NOTES)?;
            let sql =
                "INSERT INTO notes (account, title, untrusted, created, updated, text) VALUES ($1, '', 0, $2, $2, '')";
            let now = tx.now();
            let id = tx.insert(sql, &[account, &now])?;
            Note { id, title, untrusted, created: now, updated: now, text: self.text.to_owned() }.save(tx, account)
        })
        .await
    }
}

/// Reads a whole note.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Read {
    id: i64,
}

impl Operation<Services> for Read {
    const SPEC: Spec = Spec::service("notes/read", Effect::Read);
    type Output = Note;

    async fn call(self, _: &Services, cx: &Context) -> Result<Note> {
        let note = cx.read(move |conn, account| Note::get(conn, account, self.id, "")).await;
        note.inspect(|note| cx.mark_if(note.untrusted))
    }
}

/// Changes what is given of a note.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Edit {
    id: i64,
    title: Option<Text<TITLE_CHARS>>,
    /// Replaces the whole text.
    text: Option<Text<TEXT_CHARS>>,
    /// Is added at its end, on a new line.
    append: Option<Text<TEXT_CHARS>>,
}

impl Operation<Services> for Edit {
    const SPEC: Spec = Spec::service("notes/edit", Effect::Local).rare();
    type Output = Note;

    async fn call(self, _: &Services, cx: &Context) -> Result<Note> {
        if self.text.as_ref().is_some_and(|text| text.is_empty()) && !cx.is_person() {
            return Err(Error::invalid("the new `text` is empty").hint("to get rid of a note, delete it"));
        }
        let is_marked = cx.is_marked();
        let edited = cx.commit(move |tx, account| {
            let old = Note::get(tx, account, self.id, "FOR UPDATE")?;
            let title = self.title.map_or(old.title, |title| title.on_one_line());
            let parts = [self.text.as_deref().unwrap_or(&old.text), self.append.as_deref().unwrap_or_default()];
            let (text, untrusted) = (parts.join("\n").trim().into(), old.untrusted || is_marked);
            Note { title, text, untrusted, updated: tx.now(), ..old }.save(tx, account)
        });
        edited.await.inspect(|note| cx.mark_if(note.untrusted))
    }
}

#[derive(Serialize, JsonSchema)]
struct Notes {
    notes: Vec<Note>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Cursor>,
}

async fn page(cx: &Context, query: Option<Query>, limit: Limit<100>, cursor: Option<Cursor>) -> Result<Notes> {
    let before: i64 = paging::after(&cursor, i64::MAX)?;
    let page = cx.read(move |conn, account| {
        let sql = "SELECT id FROM notes WHERE account = $1 AND id < $2 ORDER BY id DESC LIMIT $3";
        let mut ids = match &query {
            Some(query) => WORDS.find(conn, account, query, before, limit.rows())?,
            None => conn.all(sql, &[account, &before, &limit.rows()])?,
        };
        let next = limit.cut(&mut ids, |id| *id);
        let shown = |note: Note| match &query {
            Some(query) => Note { text: query.excerpt(&note.text, EXCERPT_CHARS), ..note },
            None => note.in_short(),
        };
        let notes = ids.into_iter().map(|id| Note::get(conn, account, id, "").map(shown)).collect::<Result<_>>()?;
        Ok(Notes { notes, next })
    });
    page.await.inspect(|page| cx.mark_if(page.notes.iter().any(|note| note.untrusted)))
}

/// Finds the saved notes that hold every word of the query.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// One or two words.
    query: String,
    #[serde(default)]
    limit: Limit<100>,
    cursor: Option<Cursor>,
}

impl Operation<Services> for Search {
    const SPEC: Spec = Spec::service("notes/search", Effect::Read);
    type Output = Notes;

    async fn call(self, _: &Services, cx: &Context) -> Result<Notes> {
        page(cx, Some(Query::parse(&self.query)?), self.limit, self.cursor).await
    }
}

/// Lists notes, newest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    #[serde(default)]
    limit: Limit<100>,
    cursor: Option<Cursor>,
}

impl Operation<Services> for List {
    const SPEC: Spec = Spec::service("notes/list", Effect::Read).rare();
    type Output = Notes;

    async fn call(self, _: &Services, cx: &Context) -> Result<Notes> {
        page(cx, None, self.limit, self.cursor).await
    }
}

/// Deletes a note for good.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Delete {
    id: i64,
}

impl Operation<Services> for Delete {
    const SPEC: Spec = Spec::service("notes/delete", Effect::Irreversible).rare();
    type Output = Deleted;

    async fn call(self, _: &Services, cx: &Context) -> Result<Deleted> {
        cx.commit(move |tx, account| delete(tx, account, ("notes", "note"), self.id)).await
    }
}
