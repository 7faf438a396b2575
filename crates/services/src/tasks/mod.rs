//! The to-do list.

pub(crate) mod history;
pub(crate) mod search;

use jiff::tz::TimeZone;
use murre_base::db::{FromRow, Row};
use murre_base::moment::Moment;
use murre_base::search::Query;
use murre_base::{Error, Result, ThreadId, Time};
use murre_gate::paging::{self, Cursor, Limit, Position};
use murre_gate::{
    Area, Context, Effect, Label, Labelled, Name, Operation, Operations, Preview, Sources, Spec, accounts,
};
use murre_store::{Reader, Table, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::deletion::{Deleted, delete};
use crate::limits::Text;
use crate::vouching::{self, Vouched, Which};
use crate::{Begin, Services};

/// Limit: Tasks of an account.
const TASKS: u32 = 50_000;
/// Limit: A task's title.
const TITLE_CHARS: usize = 500;
/// Limit: A task's details.
const DETAILS_CHARS: usize = 10_000;

pub fn operations() -> Operations<Services> {
    Operations::default()
        .with_tool::<Add>()
        .with_tool::<List>()
        .with_tool::<Get>()
        .with_tool::<Edit>()
        .with_tool::<Delete>()
        .with::<Search>()
        .with::<Vouch>()
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub id: i64,
    pub title: String,
    pub details: String,
    /// A day, or a time in the account's zone.
    pub due: Option<String>,
    pub overdue: bool,
    /// When it was done.
    pub done: Option<Time>,
    #[serde(flatten)]
    pub label: Label,
    /// The agent that it was given to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<Name>,
    /// Of that agent's work on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<ThreadId>,
    /// Give it back with an edit, so as not to overwrite a newer change.
    #[serde(default)]
    pub version: i64,
}

impl Labelled for Task {
    fn sources(&self) -> Sources {
        self.label.read_from("tasks")
    }
}

struct Stored {
    id: i64,
    title: String,
    details: String,
    due: Option<Moment>,
    done: Option<Time>,
    sources: Sources,
    agent: Option<Name>,
    thread: Option<ThreadId>,
    version: i64,
}

const TABLE: Table = Table::new("tasks", "task")
    .tracked(&["title", "details", "due", "done", "sources", "place", "agent", "thread"])
    .numerous();
const COLUMNS: &str = "id, title, details, due, done, sources, agent, thread, version";

impl FromRow for Stored {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, title, details, due, done, sources) = FromRow::from_row(row)?;
        Ok(Self {
            id,
            title,
            details,
            due,
            done,
            sources,
            agent: row.take()?,
            thread: row.take()?,
            version: row.take()?,
        })
    }
}

impl Stored {
    fn get(store: &mut Reader, id: i64) -> Result<Self> {
        store.get(&TABLE, COLUMNS, &id)
    }

    fn shown(self, zone: &TimeZone, now: Time) -> Task {
        let Self { id, title, details, due, done, sources, agent, thread, version } = self;
        let overdue = done.is_none() && due.is_some_and(|due| due.end(zone) <= now);
        Task {
            id,
            title,
            details,
            due: due.map(|due| due.shown(zone)),
            overdue,
            done,
            label: sources.into(),
            agent,
            thread,
            version,
        }
    }

    fn as_prompt(&self, zone: &TimeZone) -> String {
        let Self { id, title, details, due, .. } = self;
        let due = due.map(|due| format!(" It is due {}.", due.shown(zone))).unwrap_or_default();
        let request =
            format!("This is task {id} of the to-do list.{due} Do it, and tick it off if you can and it is done.");
        [title, details, &request].into_iter().filter(|part| !part.is_empty()).cloned().collect::<Vec<_>>().join("\n\n")
    }
}

fn millis(time: Time) -> i64 {
    time.timestamp().as_millisecond()
}

/// Adds a task to the to-do list.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Add {
    title: Text<TITLE_CHARS>,
    details: Option<Text<DETAILS_CHARS>>,
    /// As 2026-03-01, or 2026-03-01T09:30 in the person's time zone.
    due: Option<String>,
    /// Only if the person gives it to an agent, which starts on it at once.
    agent: Option<Name>,
}

impl Operation<Services> for Add {
    const SPEC: Spec =
        Spec::service("tasks/add", Effect::Local).undoable().texts(&["title", "details"]).times(&["due"]);
    type Output = Task;

    async fn call(self, services: &Services, cx: &Context) -> Result<Task> {
        let Self { title, details, due, agent } = self;
        let sources = cx.sources();
        let begin = agent.clone().map(|agent| (services.hand_over)(cx, agent)).transpose()?;
        cx.change(move |store| {
            store.check_room(&TABLE, TASKS, 1)?;
            let id = store.insert(&TABLE, &[("title", &""), ("place", &0_i64), ("details", &"")])?;
            Edit { id, title: Some(title), details, due, done: None, agent, version: None }
                .apply(store, &sources, begin)
        })
        .await
    }

    fn preview(&self, _: &mut Reader) -> Result<Option<Preview>> {
        Ok(Preview::new("Add a task"))
    }
}

/// Lists the open tasks, the one that is due first on top.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// Lists those that are done instead, newest first.
    #[serde(default)]
    pub done: bool,
    #[serde(default, skip_serializing_if = "Limit::is_unset")]
    pub limit: Limit,
    pub cursor: Option<Cursor>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Tasks {
    pub tasks: Vec<Task>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Cursor>,
}

impl Labelled for Tasks {
    fn sources(&self) -> Sources {
        self.tasks.iter().map(Task::sources).collect()
    }
}

impl Operation<Services> for List {
    const SPEC: Spec = Spec::service("tasks/list", Effect::Read);
    type Output = Tasks;

    async fn call(self, _: &Services, cx: &Context) -> Result<Tasks> {
        let (first, last) = if self.done { (i64::MIN, -1) } else { (0, i64::MAX) };
        let Position(place, id) = paging::after(&self.cursor, Position(first, 0))?;
        let columns = format!("place, {COLUMNS}");
        let rest = "WHERE (place, id) > ($2, $3) AND place <= $4 ORDER BY place, id LIMIT $5";
        cx.view(move |store| {
            let mut rows: Vec<(i64, Stored)> =
                store.all(&TABLE, &columns, rest, &[&place.max(first), &id, &last, &self.limit.rows()])?;
            let next = self.limit.cut(&mut rows, |(place, task)| Position(*place, task.id));
            let zone = store.ask(accounts::zone)?;
            Ok(Tasks { tasks: rows.into_iter().map(|(_, task)| task.shown(&zone, store.now())).collect(), next })
        })
        .await
    }
}

/// Searches the titles and details of all tasks, open or done, best match first.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    pub query: String,
    #[serde(default, skip_serializing_if = "Limit::is_unset")]
    pub limit: Limit<100>,
    pub cursor: Option<Cursor>,
}

impl Operation<Services> for Search {
    const SPEC: Spec = Spec::api("tasks/search", Effect::Read, Area::Service);
    type Output = Tasks;

    async fn call(self, _: &Services, cx: &Context) -> Result<Tasks> {
        let query = Query::parse(&self.query)?;
        let (found, next) = murre_gate::search::page(cx, &[&search::CORPUS], &query, self.limit, &self.cursor).await?;
        cx.view(move |store| {
            let zone = store.ask(accounts::zone)?;
            let mut tasks = Vec::new();
            for (_, id) in found {
                let task = store.find::<Stored>(&TABLE, COLUMNS, "WHERE id = $2", &[&id])?;
                tasks.extend(task.map(|task| task.shown(&zone, store.now())));
            }
            Ok(Tasks { tasks, next })
        })
        .await
    }
}

/// Shows one task.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Get {
    id: i64,
}

impl Operation<Services> for Get {
    const SPEC: Spec = Spec::service("tasks/get", Effect::Read).rare();
    type Output = Task;

    async fn call(self, _: &Services, cx: &Context) -> Result<Task> {
        cx.view(move |store| Ok(Stored::get(store, self.id)?.shown(&store.ask(accounts::zone)?, store.now()))).await
    }
}

/// Changes what is given of a task, or ticks it off.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    id: i64,
    title: Option<Text<TITLE_CHARS>>,
    details: Option<Text<DETAILS_CHARS>>,
    /// Blank for none.
    due: Option<String>,
    done: Option<bool>,
    /// Gives it to an agent, which starts on it at once.
    agent: Option<Name>,
    /// The `version` that you read. If it has been changed since, this is a conflict.
    version: Option<i64>,
}

impl Operation<Services> for Edit {
    const SPEC: Spec = Spec::service("tasks/edit", Effect::Local)
        .undoable()
        .texts(&["title", "details"])
        .times(&["due"])
        .unpinned(&["version"]);
    type Output = Task;

    async fn call(self, services: &Services, cx: &Context) -> Result<Task> {
        let sources = cx.sources();
        let begin = self.agent.clone().map(|agent| (services.hand_over)(cx, agent)).transpose()?;
        cx.change(move |store| self.apply(store, &sources, begin)).await
    }

    fn preview(&self, store: &mut Reader) -> Result<Option<Preview>> {
        let before = Stored::get(store, self.id)?.shown(&store.ask(accounts::zone)?, store.now());
        Preview::of_edit("Change the task", &before.title, &before)
    }
}

impl Edit {
    fn apply(self, store: &mut Writer, sources: &Sources, begin: Option<Begin>) -> Result<Task> {
        let mut task: Stored = store.lock(&TABLE, COLUMNS, &self.id)?;
        store.check_version(&TABLE, &self.id, self.version)?;
        let zone = store.ask(accounts::zone)?;
        if self.title.is_some() || self.details.is_some() {
            task.sources.add(sources);
        }
        task.title = self.title.map_or(task.title, |title| title.on_one_line());
        task.details = self.details.map_or(task.details, |details| details.to_owned());
        task.done = self.done.map_or(task.done, |done| done.then(|| task.done.unwrap_or(store.now())));
        if let Some(due) = self.due {
            task.due = Moment::given("`due`", Some(&due), &zone)?;
        }
        if task.title.is_empty() {
            return Err(Error::invalid("the task's `title` is empty"));
        }
        // Naming the agent that has it already begins nothing.
        if let Some(begin) = begin.filter(|_| self.agent != task.agent) {
            task.thread = Some(begin(store.tx(), task.as_prompt(&zone), &task.sources)?);
            task.agent = self.agent;
        }
        let open_place = task.due.map_or(i64::MAX, |due| millis(due.end(&zone)).max(0));
        let Stored { id, title, details, due, done, sources, agent, thread, .. } = &task;
        let place = done.map_or(open_place, |done| -millis(done));
        store.update(
            &TABLE,
            id,
            &[
                ("title", title),
                ("details", details),
                ("due", due),
                ("done", done),
                ("sources", sources),
                ("place", &place),
                ("agent", agent),
                ("thread", thread),
            ],
        )?;
        search::CORPUS.touch(store, self.id)?;
        task.version = store.version(&TABLE, &self.id)?;
        Ok(task.shown(&zone, store.now()))
    }
}

/// Moves a task to the trash.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    id: i64,
}

impl Operation<Services> for Delete {
    const SPEC: Spec = Spec::service("tasks/delete", Effect::Irreversible).undoable().rare();
    type Output = Deleted;

    async fn call(self, _: &Services, cx: &Context) -> Result<Deleted> {
        cx.change(move |store| delete(store, &TABLE, self.id)).await
    }

    fn preview(&self, store: &mut Reader) -> Result<Option<Preview>> {
        Ok(Preview::of("Delete the task", &Stored::get(store, self.id)?.title))
    }
}

/// Says that a task is harmless, so that it no longer marks the threads that read it.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Vouch(Which);

impl Operation<Services> for Vouch {
    const SPEC: Spec = vouching::spec("tasks/vouch");
    type Output = Vouched;

    async fn call(self, _: &Services, cx: &Context) -> Result<Vouched> {
        let id = self.0.id()?;
        cx.change(move |store| vouching::vouch(store, &TABLE, id)).await
    }
}
