//! The calendar. An event that repeats is one row, and its occurrences are worked out when they are asked for.

mod agenda;
mod changing;
mod editing;
mod event;
mod export;
pub(crate) mod held;
pub(crate) mod history;
pub(crate) mod import;
mod merging;
mod moving;
mod occurrences;
mod parsing;
mod reminders;
pub(crate) mod search;
mod series;
mod zones;

use jiff::tz::TimeZone;
use murre_base::db::{FromRow, Param, Row};
use murre_base::recurrence::Budget;
use murre_base::{Error, Result, Time};
use murre_gate::{Operations, Sources};
use murre_store::{Reader, Table, Writer};
use serde::{Deserialize, Serialize};

use crate::Services;
use crate::exchange::check_size;
use crate::imports::Growth;
use event::Event;

pub use agenda::{List, Occurrence, Occurrences};
pub use changing::{Delete, Edit};
pub use editing::{Add, Get, Shown, Vouch};
pub use export::Export;
pub use import::Import;
pub use merging::Incoming;
pub use reminders::{JOB as REMINDER_JOB, SendReminder, remind};

const SOURCE: &str = "calendar";
/// Limit: Events of an account.
const EVENTS: u32 = 100_000;
/// Limit: Repeating events of an account.
const SERIES: u32 = 5000;

pub fn operations() -> Operations<Services> {
    editing::operations()
        .with_tool::<agenda::List>()
        .with_tool::<agenda::Free>()
        .with::<import::Import>()
        .with::<export::Export>()
}

struct Stored<E = Event> {
    id: i64,
    uid: String,
    sources: Sources,
    event: E,
    version: i64,
}

/// With its event as JSON, which is read on the pool.
type Unread = Stored<String>;

const TABLE: Table = Table::new("calendar_events", "event")
    .tracked(&["uid", "sources", "earliest", "latest", "repeats", "zone", "event", "rest", "baseline"])
    .numerous();
const COLUMNS: &str = "id, uid, sources, event, version";

impl FromRow for Unread {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self { id: row.take()?, uid: row.take()?, sources: row.take()?, event: row.take()?, version: row.take()? })
    }
}

impl Unread {
    fn get(store: &mut Reader, id: i64) -> Result<Self> {
        store.get(&TABLE, COLUMNS, &id)
    }

    fn read(&self) -> Result<Stored> {
        let event = serde_json::from_str(&self.event)?;
        Ok(Stored { id: self.id, uid: self.uid.clone(), sources: self.sources.clone(), event, version: self.version })
    }
}

/// An event as the columns of its row, made ahead of the transaction.
#[derive(Serialize, Deserialize)]
pub struct Columns {
    uid: String,
    bounds: (Time, Time),
    repeats: bool,
    zone: String,
    event: String,
    /// None leaves these two as they are.
    rest: Option<String>,
    baseline: Option<String>,
    alarm: Option<Time>,
}

impl Columns {
    fn of(event: &Event, uid: String, (viewer, now): (&TimeZone, Time), budget: &Budget) -> Result<Self> {
        event.check()?;
        let (earliest, latest) = event.bounds(budget);
        let json = serde_json::to_string(event)?;
        check_size(&json)?;
        let alarm = (latest > now.timestamp()).then(|| reminders::first_alarm(event, viewer, now, budget)).flatten();
        budget.check()?;
        let bounds = (earliest.into(), latest.into());
        let repeats = event.repeats();
        let zone = event.zone.clone();
        Ok(Self { uid, bounds, repeats, zone, event: json, rest: None, baseline: None, alarm })
    }

    /// Returns the event's id, and whether it is new.
    fn save(&self, store: &mut Writer, sources: &Sources) -> Result<(i64, bool)> {
        let Self { uid, bounds, repeats, zone, event, rest, baseline, alarm } = self;
        let now = store.now();
        let mut columns: Vec<(_, &dyn Param)> = vec![
            ("uid", uid),
            ("sources", sources),
            ("earliest", &bounds.0),
            ("latest", &bounds.1),
            ("repeats", repeats),
            ("zone", zone),
            ("reminded", &now),
            ("event", event),
        ];
        let known: Option<i64> = store.find(&TABLE, "id", "WHERE uid = $2 FOR UPDATE", &[uid])?;
        let is_new = known.is_none();
        let rest = rest.as_deref().or(is_new.then_some("[]"));
        columns.extend(rest.as_ref().map(|rest| ("rest", rest as &dyn Param)));
        columns.extend(baseline.as_ref().map(|baseline| ("baseline", baseline as &dyn Param)));
        let id = match known {
            Some(id) => store.update(&TABLE, &id, &columns).map(|_| id)?,
            None => store.insert(&TABLE, &columns)?,
        };
        search::CORPUS.touch(store, id)?;
        if !is_new || alarm.is_some() {
            reminders::reset(store, id, *alarm)?;
        }
        Ok((id, is_new))
    }
}

/// Refuses more than an account may have, once it has grown by so much.
fn check_count(store: &mut Writer, growth: Growth) -> Result<()> {
    check_events(store, growth.rows)?;
    let series: i64 = store.one(&TABLE, "COUNT(*)", "WHERE repeats = 1", &[])?;
    if series + growth.repeating > i64::from(SERIES) { Err(too_many()) } else { Ok(()) }
}

fn check_events(store: &mut Writer, more: u32) -> Result<()> {
    if store.has_room(&TABLE, EVENTS, more)? { Ok(()) } else { Err(too_many()) }
}

fn too_many() -> Error {
    Error::invalid("an account has at most 100,000 events, of which 5,000 repeat").hint("delete some first")
}
