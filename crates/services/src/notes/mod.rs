//! Notes: what the person wants kept. A model reads them through these tools, and never gets them unasked.

pub(crate) mod history;
pub(crate) mod search;

use murre_base::db::{FromRow, Row};
use murre_base::search::Query;
use murre_base::text::shorten;
use murre_base::{Error, Kind, Result, Time, pool};
use murre_gate::paging::{self, Cursor, Limit};
use murre_gate::{Context, Effect, Label, Labelled, Operation, Operations, Preview, Sources, Spec};
use murre_store::{Reader, Table, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Services;
use crate::deletion::{Deleted, delete};
use crate::limits::Text;
use crate::vouching::{self, Vouched, Which};

/// Limit: Notes of an account.
const NOTES: u32 = 20_000;
/// Limit: A note.
const TEXT_CHARS: usize = 100_000;
const TITLE_CHARS: usize = 200;
const EXCERPT_CHARS: usize = 300;
const TABLE: Table =
    Table::new("notes", "note").tracked(&["title", "sources", "created", "updated", "text"]).numerous();
const COLUMNS: &str = "id, title, sources, created, updated, text, version";

pub fn operations() -> Operations<Services> {
    Operations::default()
        .with_tool::<Add>()
        .with_tool::<Read>()
        .with_tool::<Edit>()
        .with_tool::<Search>()
        .with_tool::<List>()
        .with_tool::<Delete>()
        .with::<Vouch>()
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub id: i64,
    pub title: String,
    #[serde(flatten)]
    pub label: Label,
    pub created: Time,
    pub updated: Time,
    /// Give it back with an edit, so as not to overwrite a newer change.
    #[serde(default)]
    pub version: i64,
    /// Whole from `notes/read` alone.
    pub text: String,
}

impl Labelled for Note {
    fn sources(&self) -> Sources {
        self.label.read_from("notes")
    }
}

impl FromRow for Note {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, title, label, created, updated, text) = FromRow::from_row(row)?;
        Ok(Self { id, title, label, created, updated, text, version: row.take()? })
    }
}

impl Note {
    /// Otherwise it is called by its first line, whatever that becomes. This needs the whole text.
    pub fn has_own_title(&self) -> bool {
        title_from(&self.text).is_none_or(|title| title != self.title)
    }

    fn get(store: &mut Reader, id: i64) -> Result<Self> {
        store.get(&TABLE, COLUMNS, &id)
    }

    fn save(self, store: &mut Writer) -> Result<Self> {
        let Self { id, title, label, updated, text, .. } = &self;
        store.update(
            &TABLE,
            id,
            &[("title", title), ("sources", label.sources()), ("updated", updated), ("text", text)],
        )?;
        search::CORPUS.touch(store, *id)?;
        Ok(Self { version: store.version(&TABLE, id)?, ..self }.in_short())
    }

    fn in_short(self) -> Self {
        Self { text: shorten(&self.text, EXCERPT_CHARS).into(), ..self }
    }
}

/// What a note is to hold. It is made on the pool.
struct Draft {
    title: String,
    text: String,
}

impl Draft {
    /// A note with no title is called by its first line.
    fn new(mut title: String, text: String) -> Result<Self> {
        if text.chars().count() > TEXT_CHARS {
            return Err(Error::new(Kind::TooLarge, "a note has at most 100,000 characters").hint("begin another"));
        } else if title.is_empty() {
            title = title_from(&text).ok_or_else(|| Error::invalid("the note's `text` is empty"))?;
        }
        Ok(Self { title, text })
    }
}

fn title_from(text: &str) -> Option<String> {
    text.lines().next().map(|first| shorten(first.trim_start_matches('#').trim(), 80).into())
}

/// Saves a note, to remember something for later.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Add {
    text: Text<TEXT_CHARS>,
    title: Option<Text<TITLE_CHARS>>,
}

impl Operation<Services> for Add {
    const SPEC: Spec = Spec::service("notes/add", Effect::Local).undoable().texts(&["title", "text"]);
    type Output = Note;

    async fn call(self, _: &Services, cx: &Context) -> Result<Note> {
        let label = cx.sources().into();
        let drafting = move || Draft::new(self.title.unwrap_or_default().on_one_line(), self.text.to_owned());
        let Draft { title, text } = pool::run(cx.account(), drafting).await?;
        cx.change(move |store| {
            store.check_room(&TABLE, NOTES, 1)?;
            let now = store.now();
            let id = store.insert(&TABLE, &[("title", &""), ("created", &now), ("updated", &now), ("text", &"")])?;
            Note { id, title, label, created: now, updated: now, text, version: 0 }.save(store)
        })
        .await
    }

    fn preview(&self, _: &mut Reader) -> Result<Option<Preview>> {
        Ok(Preview::new("Save a note"))
    }
}

/// Reads a whole note.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    pub id: i64,
}

impl Operation<Services> for Read {
    const SPEC: Spec = Spec::service("notes/read", Effect::Read);
    type Output = Note;

    async fn call(self, _: &Services, cx: &Context) -> Result<Note> {
        cx.view(move |store| Note::get(store, self.id)).await
    }
}

/// Changes what is given of a note.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    id: i64,
    title: Option<Text<TITLE_CHARS>>,
    /// Replaces the whole text.
    text: Option<Text<TEXT_CHARS>>,
    /// Is added at its end, on a new line.
    append: Option<Text<TEXT_CHARS>>,
    /// The `version` that you read. If it has been changed since, this is a conflict.
    version: Option<i64>,
}

impl Edit {
    fn applied_to(&self, old: &Note) -> Result<Draft> {
        let parts = [self.text.as_deref().unwrap_or(&old.text), self.append.as_deref().unwrap_or_default()];
        let text: String = parts.join("\n").trim().into();
        let title = match &self.title {
            Some(title) => title.on_one_line(),
            None if old.has_own_title() || text.is_empty() => old.title.clone(),
            None => String::new(),
        };
        Draft::new(title, text)
    }
}

impl Operation<Services> for Edit {
    const SPEC: Spec = Spec::service("notes/edit", Effect::Local)
        .undoable()
        .rare()
        .texts(&["title", "text", "append"])
        .unpinned(&["version"]);
    type Output = Note;

    async fn call(self, _: &Services, cx: &Context) -> Result<Note> {
        if self.text.as_ref().is_some_and(|text| text.is_empty()) && !cx.is_person() {
            return Err(Error::invalid("the new `text` is empty").hint("to get rid of a note, delete it"));
        }
        let sources = cx.sources();
        let id = self.id;
        // If there is none, the transaction says so, unless this is a repeat of a request that has succeeded.
        let seen = cx.view(move |store| Note::get(store, id)).await.ok();
        let drafting = move || Ok((seen.map(|seen| (self.applied_to(&seen), seen)), self));
        let (drafted, edit) = pool::run(cx.account(), drafting).await?;
        cx.change(move |store| {
            let old: Note = store.lock(&TABLE, COLUMNS, &id)?;
            store.check_version(&TABLE, &id, edit.version)?;
            let Draft { title, text } = match drafted {
                Some((draft, seen)) if seen.title == old.title && seen.text == old.text => draft?,
                // Another edit came between, and both must count.
                _ => edit.applied_to(&old)?,
            };
            let label = sources.and(old.label.sources()).into();
            Note { title, text, label, updated: store.now(), ..old }.save(store)
        })
        .await
    }

    fn preview(&self, store: &mut Reader) -> Result<Option<Preview>> {
        let before = Note::get(store, self.id)?;
        Preview::of_edit("Change the note", &before.title, &before)
    }
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Notes {
    pub notes: Vec<Note>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Cursor>,
}

impl Labelled for Notes {
    fn sources(&self) -> Sources {
        self.notes.iter().map(Note::sources).collect()
    }
}

/// Searches the saved notes, best match first.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    pub query: String,
    #[serde(default, skip_serializing_if = "Limit::is_unset")]
    pub limit: Limit<100>,
    pub cursor: Option<Cursor>,
}

impl Operation<Services> for Search {
    const SPEC: Spec = Spec::service("notes/search", Effect::Read);
    type Output = Notes;

    async fn call(self, _: &Services, cx: &Context) -> Result<Notes> {
        let query = Query::parse(&self.query)?;
        let (found, next) = murre_gate::search::page(cx, &[&search::CORPUS], &query, self.limit, &self.cursor).await?;
        let reading = cx.view(move |store| {
            let mut notes: Vec<Note> = Vec::new();
            for (_, id) in found {
                notes.extend(store.find::<Note>(&TABLE, COLUMNS, "WHERE id = $2", &[&id])?);
            }
            Ok(notes)
        });
        let mut notes = reading.await?;
        pool::run(cx.account(), move || {
            notes.iter_mut().for_each(|note| note.text = query.excerpt(&note.text, EXCERPT_CHARS));
            Ok(Notes { notes, next })
        })
        .await
    }
}

/// Lists notes, newest first.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    #[serde(default, skip_serializing_if = "Limit::is_unset")]
    pub limit: Limit<100>,
    pub cursor: Option<Cursor>,
}

impl Operation<Services> for List {
    const SPEC: Spec = Spec::service("notes/list", Effect::Read).rare();
    type Output = Notes;

    async fn call(self, _: &Services, cx: &Context) -> Result<Notes> {
        let before: i64 = paging::after(&self.cursor, i64::MAX)?;
        cx.view(move |store| {
            let rest = "WHERE id < $2 ORDER BY id DESC LIMIT $3";
            let mut notes: Vec<Note> = store.all(&TABLE, COLUMNS, rest, &[&before, &self.limit.rows()])?;
            let next = self.limit.cut(&mut notes, |note| note.id);
            Ok(Notes { notes: notes.into_iter().map(Note::in_short).collect(), next })
        })
        .await
    }
}

/// Moves a note to the trash.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    id: i64,
}

impl Operation<Services> for Delete {
    const SPEC: Spec = Spec::service("notes/delete", Effect::Irreversible).undoable().rare();
    type Output = Deleted;

    async fn call(self, _: &Services, cx: &Context) -> Result<Deleted> {
        cx.change(move |store| delete(store, &TABLE, self.id)).await
    }

    fn preview(&self, store: &mut Reader) -> Result<Option<Preview>> {
        Ok(Preview::of("Delete the note", &Note::get(store, self.id)?.title))
    }
}

/// Says that a note is harmless, so that it no longer marks the threads that read it.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Vouch(Which);

impl Operation<Services> for Vouch {
    const SPEC: Spec = vouching::spec("notes/vouch");
    type Output = Vouched;

    async fn call(self, _: &Services, cx: &Context) -> Result<Vouched> {
        let id = self.0.id()?;
        cx.change(move |store| vouching::vouch(store, &TABLE, id)).await
    }
}
