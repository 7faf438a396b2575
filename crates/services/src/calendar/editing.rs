//! Adding and showing one event, and the arguments that describe one.

use jiff::SignedDuration;
use jiff::tz::TimeZone;
use murre_base::moment::Moment;
use murre_base::recurrence::{Budget, Rule, plus};
use murre_base::secrets::random_hex;
use murre_base::{Error, Result, Time, pool};
use murre_gate::{Context, Effect, Label, Labelled, Operation, Operations, Preview, Sources, Spec, accounts};
use murre_store::{Reader, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Columns, Delete, Edit, Event, Stored, TABLE, Unread, check_count, check_events, occurrences, zones};
use crate::Services;
use crate::imports::Growth;
use crate::limits::Text;
use crate::vouching::{self, Vouched, Which};

pub(super) const TEXTS: &[&str] = &["title", "location", "details"];
const TIMES: &[&str] = &["start", "end", "time_zone", "repeat", "skip", "reminders"];
pub(super) const TITLE_CHARS: usize = 1000;

pub fn operations() -> Operations<Services> {
    Operations::default()
        .with_tool::<Add>()
        .with_tool::<Get>()
        .with_tool::<Edit>()
        .with_tool::<Delete>()
        .with::<Vouch>()
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Shown {
    pub id: i64,
    pub title: String,
    /// Of its first occurrence, or of the one that was asked for, by the clock of its `time_zone`.
    pub start: String,
    pub end: String,
    pub time_zone: String,
    pub repeat: Option<String>,
    pub skip: Vec<String>,
    pub location: String,
    pub details: String,
    pub people: Vec<String>,
    pub reminders: Vec<i32>,
    pub busy: bool,
    #[serde(flatten)]
    pub label: Label,
    /// Give it back with an edit, so as not to overwrite a newer change.
    #[serde(default)]
    pub version: i64,
}

impl Labelled for Shown {
    fn sources(&self) -> Sources {
        self.label.read_from(super::SOURCE)
    }
}

impl Stored {
    pub(super) fn shown(self) -> Shown {
        let id = self.id;
        let label = self.sources.into();
        let clock = self.event.time_zone();
        let Event { title, start, end, zone, rule, skipped, location, details, people, reminders, busy, .. } =
            self.event;
        let start = start.shown(&clock);
        let end = end.shown(&clock);
        let repeat = rule.map(|rule| rule.to_string());
        let skip = skipped.iter().map(|it| it.shown(&clock)).collect();
        Shown {
            id,
            title,
            start,
            end,
            time_zone: zone,
            repeat,
            skip,
            location,
            details,
            people,
            reminders,
            busy,
            label,
            version: self.version,
        }
    }

    pub(super) fn draft(self, zone: &TimeZone, now: Time, budget: &Budget) -> Result<Draft> {
        Ok(Draft { columns: Columns::of(&self.event, self.uid.clone(), (zone, now), budget)?, shown: self.shown() })
    }
}

/// An event with all worked out that saving it takes.
pub(super) struct Draft {
    columns: Columns,
    shown: Shown,
}

impl Draft {
    pub(super) fn save(self, store: &mut Writer, sources: Sources) -> Result<Shown> {
        let (id, _) = self.columns.save(store, &sources)?;
        match self.columns.repeats {
            true => check_count(store, Growth::default())?,
            false => check_events(store, 0)?,
        }
        Ok(Shown { id, version: store.version(&TABLE, &id)?, label: sources.into(), ..self.shown })
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Changes {
    /// An hour later unless given. For whole days, the last one.
    end: Option<String>,
    /// Of the times, if not the person's.
    time_zone: Option<String>,
    /// daily, weekdays, weekly, monthly, yearly, or an RRULE.
    repeat: Option<String>,
    location: Option<Text<2000>>,
    details: Option<Text<100_000>>,
    /// In minutes before the start.
    reminders: Option<Vec<i32>>,
    /// Whole days are free time unless this is true.
    busy: Option<bool>,
}

impl Changes {
    /// The name of the zone that is given, and the one that times are read in.
    pub(super) fn clock(&self, own: &TimeZone) -> Result<(Option<String>, TimeZone)> {
        let Some(name) = given(&self.time_zone) else { return Ok((None, own.clone())) };
        let known = zones::resolve(name, None).and_then(|name| Some((zones::named(&name)?, name)));
        let (clock, name) =
            known.ok_or_else(|| Error::invalid("the `time_zone` is not known").hint("write it as Europe/Oslo"))?;
        Ok((Some(name), clock))
    }

    pub(super) fn apply(&self, event: &mut Event, (zone, clock): (Option<String>, &TimeZone)) -> Result<()> {
        if let Some(end) = given(&self.end) {
            event.end = moment_or("end", end, clock, event.end)?;
        }
        if self.repeat.is_some() {
            event.rule = given(&self.repeat).map(Rule::parse).transpose().map_err(|error| error.during("`repeat`"))?;
        }
        zone.into_iter().for_each(|zone| event.zone = zone);
        self.location.iter().for_each(|location| event.location = location.to_string());
        self.details.iter().for_each(|details| event.details = details.to_string());
        self.reminders.iter().for_each(|reminders| event.reminders.clone_from(reminders));
        event.busy = self.busy.unwrap_or(event.busy);
        Ok(())
    }
}

/// Refuses a new rule that no day fits, such as every 30 February.
pub(super) fn check_repeats(event: &Event, budget: &Budget) -> Result<()> {
    let zone = event.time_zone();
    let just_before = plus(event.start.start(&zone), -SignedDuration::from_secs(1));
    if event.series(&zone, budget).is_some_and(|series| series.after(just_before).is_none()) {
        budget.check()?;
        return Err(Error::invalid("`repeat` fits no day from the start on"));
    }
    Ok(())
}

pub(super) fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

pub(super) fn moment(argument: &str, text: &str, clock: &TimeZone) -> Result<Moment> {
    Moment::parse(text, clock).map_err(|error| error.during(format!("`{argument}`")))
}

/// What the clock shows at `current` means that very moment, also in an hour that comes twice.
pub(super) fn moment_or(argument: &str, text: &str, clock: &TimeZone, current: Moment) -> Result<Moment> {
    if text == format!("{:.16}", current.shown(clock)) { Ok(current) } else { moment(argument, text, clock) }
}

pub(super) fn title(text: &Text<TITLE_CHARS>) -> Result<String> {
    Some(text.on_one_line()).filter(|it| !it.is_empty()).ok_or_else(|| Error::invalid("the event's `title` is empty"))
}

pub(super) fn usual_end(start: Moment) -> Moment {
    match start {
        Moment::Day(_) => start,
        Moment::Instant(instant) => Moment::Instant(plus(instant, SignedDuration::from_hours(1))),
    }
}

/// Adds an event to the calendar.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Add {
    title: Text<TITLE_CHARS>,
    /// As 2026-03-01T09:30, or 2026-03-01 for the whole day.
    start: String,
    #[serde(flatten)]
    changes: Changes,
}

impl Operation<Services> for Add {
    const SPEC: Spec = Spec::service("calendar/add", Effect::Local).undoable().texts(TEXTS).times(TIMES);
    type Output = Shown;

    async fn call(self, _: &Services, cx: &Context) -> Result<Shown> {
        let uid = random_hex()[..32].into();
        let sources = cx.sources();
        let own = cx.read(accounts::zone).await?;
        let now = cx.gate().now();
        let drafting = pool::run(cx.account(), move || {
            let (zone, clock) = self.changes.clock(&own)?;
            let start = moment("start", &self.start, &clock)?;
            let mut event = Event { title: title(&self.title)?, end: usual_end(start), ..Event::blank(start, &own) };
            let budget = Budget::for_new_rule();
            self.changes.apply(&mut event, (zone, &clock))?;
            check_repeats(&event, &budget)?;
            Stored { id: 0, uid, sources: Sources::NONE, event, version: 0 }.draft(&own, now, &budget)
        });
        let draft = drafting.await;
        cx.change(move |store| draft?.save(store, sources)).await
    }

    fn preview(&self, _: &mut Reader) -> Result<Option<Preview>> {
        Ok(Preview::new("Add an event to the calendar"))
    }
}

/// Shows the whole of one event.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Get {
    id: i64,
    /// The start or the day of one occurrence, to show that one's times.
    occurrence: Option<String>,
}

impl Operation<Services> for Get {
    const SPEC: Spec = Spec::service("calendar/get", Effect::Read).rare();
    type Output = Shown;

    async fn call(self, _: &Services, cx: &Context) -> Result<Shown> {
        let Self { id, occurrence } = self;
        let (row, own) = cx.view(move |store| Ok((Unread::get(store, id)?, store.ask(accounts::zone)?))).await?;
        pool::run(cx.account(), move || {
            let mut stored = row.read()?;
            if let Some(text) = given(&occurrence) {
                let start = occurrences::find(&stored.event, text, &own, &Budget::for_request())?;
                stored.event.begin_at(start);
            }
            Ok(stored.shown())
        })
        .await
    }
}

/// Says that an event is harmless, so that it no longer marks the threads that read it.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Vouch(Which);

impl Operation<Services> for Vouch {
    const SPEC: Spec = vouching::spec("calendar/vouch");
    type Output = Vouched;

    async fn call(self, _: &Services, cx: &Context) -> Result<Vouched> {
        let id = self.0.id()?;
        cx.change(move |store| vouching::vouch(store, &TABLE, id)).await
    }
}
