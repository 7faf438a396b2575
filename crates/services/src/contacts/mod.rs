//! The address book.

pub(crate) mod card;
pub(crate) mod exchange;
pub(crate) mod history;
mod merging;
pub(crate) mod search;
mod spreadsheet;

use std::collections::BTreeSet;

use jiff::civil::Date;
use murre_base::db::{Conn, FromRow, Json, Param, Row};
use murre_base::search::words;
use murre_base::secrets::{random_hex, sha256};
use murre_base::text::shorten;
use murre_base::{AccountId, Error, Result, pool};
use murre_gate::paging::{self, Cursor, Limit};
use murre_gate::{Context, Effect, Hazard, Label, Labelled, Operation, Operations, Preview, Sources, Spec};
use murre_store::{Reader, Table, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::deletion::{Deleted, delete};
use crate::exchange::check_size;
use crate::limits::Text;
use crate::vouching::{self, Vouched, Which};
use crate::{Services, batches};
use card::{Card, Fields, digits};

pub use exchange::{Export, Import};
pub use merging::Incoming;

/// Limit: Contacts of an account.
const CONTACTS: u32 = 25_000;
/// Mail addresses, phone numbers or addresses that are given at once.
const OF_A_KIND: usize = 50;
const QUERY_WORDS: usize = 8;
const EXCERPT_CHARS: usize = 300;

pub fn operations() -> Operations<Services> {
    let own = Operations::default()
        .with_tool::<Add>()
        .with_tool::<Find>()
        .with_tool::<Get>()
        .with_tool::<Edit>()
        .with_tool::<Delete>()
        .with::<Vouch>();
    own.with::<Import>().with::<Export>()
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Contact {
    pub id: i64,
    #[serde(flatten)]
    pub fields: Fields,
    /// The person saved its addresses, so a rule for `contacts` covers them.
    #[serde(default)]
    #[schemars(extend("x-api-only" = true))]
    pub known: bool,
    #[serde(flatten)]
    pub label: Label,
    /// Give it back with an edit, so as not to overwrite a newer change.
    #[serde(default)]
    pub version: i64,
}

impl Labelled for Contact {
    fn sources(&self) -> Sources {
        self.label.read_from("contacts")
    }
}

#[derive(Default)]
struct Stored {
    id: i64,
    uid: String,
    trust: Trust,
    card: Card,
    version: i64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Trust {
    sources: Sources,
    is_known: bool,
}

const TABLE: Table = Table::new("contacts", "contact")
    .tracked(&["uid", "sources", "place", "words", "card", "known", "baseline"])
    .numerous();
const ADDRESSES: Table = Table::new("contact_addresses", "address").keyed_by("contact");
const COLUMNS: &str = "id, uid, sources, known, card, version";

impl FromRow for Stored {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            id: row.take()?,
            uid: row.take()?,
            trust: Trust { sources: row.take()?, is_known: row.take()? },
            card: row.json()?,
            version: row.take()?,
        })
    }
}

impl Stored {
    fn get(store: &mut Reader, id: i64) -> Result<Self> {
        store.get(&TABLE, COLUMNS, &id)
    }

    fn shown(self) -> Contact {
        Contact {
            id: self.id,
            fields: self.card.fields(),
            known: self.trust.is_known,
            label: self.trust.sources.into(),
            version: self.version,
        }
    }
}

/// Whether the person has saved this mail address, given in lower case, or this phone number with its country code.
pub fn is_contact(conn: &mut Conn, account: &AccountId, address: &str) -> Result<bool> {
    let is_number =
        address.strip_prefix('+').is_some_and(|rest| rest.chars().all(|c| c.is_ascii_digit() || " -()".contains(c)));
    let wanted = match is_number {
        true => digits(address),
        false if address.contains('@') => {
            // Other letters may be stored in an earlier release's spelling.
            let parts = address.split(|c: char| c.is_ascii_punctuation()).filter(|part| part.is_ascii());
            parts.flat_map(words).collect::<Vec<_>>().join("%")
        }
        false => return Ok(false),
    };
    let mut store = Reader::new(conn, account);
    let key = if is_number { &wanted } else { address };
    // Contacts from before the table of addresses are under a blank one.
    let rest = "JOIN contact_addresses ON contact = id AND contact_addresses.account = $1
                WHERE address IN ($2, '') AND known = 1 AND words LIKE $3 LIMIT 100";
    let cards: Vec<Json<Card>> = store.all(&TABLE, "card", rest, &[&key, &format!("% {wanted}%")])?;
    Ok(cards.iter().any(|Json(card)| if is_number { card.has_phone(address) } else { card.has_email(address) }))
}

/// A card as the columns of its row, made ahead of the transaction.
#[derive(Serialize, Deserialize)]
pub struct Columns {
    uid: String,
    place: String,
    words: String,
    card: String,
    addresses: BTreeSet<String>,
    /// None leaves it as it is.
    baseline: Option<String>,
}

impl Columns {
    fn of(card: &Card, uid: String) -> Result<Self> {
        let place = format!("{}  {:.8}", card.plain_name(), sha256(&uid));
        let json = serde_json::to_string(card)?;
        check_size(&json).map(|()| Self {
            uid,
            place,
            words: card.words(),
            card: json,
            addresses: card.addresses(),
            baseline: None,
        })
    }

    /// Returns the contact's id, and whether it is new.
    fn save(&self, store: &mut Writer, trust: &Trust) -> Result<(i64, bool)> {
        let mut columns: Vec<(_, &dyn Param)> = vec![
            ("uid", &self.uid),
            ("sources", &trust.sources),
            ("place", &self.place),
            ("words", &self.words),
            ("card", &self.card),
            ("known", &trust.is_known),
        ];
        columns.extend(self.baseline.as_ref().map(|baseline| ("baseline", baseline as &dyn Param)));
        let known: Option<i64> = store.find(&TABLE, "id", "WHERE uid = $2 FOR UPDATE", &[&self.uid])?;
        let id = match known {
            Some(id) => store.update(&TABLE, &id, &columns).map(|_| id)?,
            None => store.insert(&TABLE, &columns)?,
        };
        set_addresses(store, id, &self.addresses)?;
        search::CORPUS.touch(store, id)?;
        Ok((id, known.is_none()))
    }
}

fn set_addresses(store: &mut Writer, id: i64, addresses: &BTreeSet<String>) -> Result<()> {
    store.delete(&ADDRESSES, &id)?;
    addresses.iter().try_for_each(|address| store.add(&ADDRESSES, &[("contact", &id), ("address", address)]))
}

#[derive(Deserialize, JsonSchema)]
struct Changes {
    emails: Option<Vec<Text<320>>>,
    phones: Option<Vec<Text<100>>>,
    addresses: Option<Vec<Text<1000>>>,
    organization: Option<Text<500>>,
    /// As 1990-03-01, or without a year as --03-01.
    birthday: Option<Text<100>>,
    note: Option<Text<20_000>>,
}

impl Changes {
    fn has_addresses(&self) -> bool {
        self.emails.is_some() || self.phones.is_some() || self.addresses.is_some()
    }

    fn apply(self, store: &mut Writer, mut contact: Stored, name: Option<Text<500>>) -> Result<Contact> {
        let Self { emails, phones, addresses, organization, birthday, note } = self;
        let is_day = |text: &str| text.len() <= 10 && text.replacen("--", "2000-", 1).parse::<Date>().is_ok();
        let had = contact.card.fields().birthday;
        if birthday.as_deref().is_some_and(|day| !day.is_empty() && !is_day(day) && had != day) {
            return Err(Error::invalid("`birthday` is no date").hint("write it as 1990-03-01, or --03-01"));
        }
        name.iter().for_each(|name| contact.card.rename(&name.on_one_line()));
        let given = [
            ("EMAIL", emails.as_deref().map(lines)),
            ("TEL", phones.as_deref().map(lines)),
            ("ADR", addresses.as_deref().map(lines)),
            ("ORG", organization.map(|it| vec![it.on_one_line()])),
            ("BDAY", birthday.map(|it| vec![it.to_owned()])),
            ("NOTE", note.map(|it| vec![it.to_owned()])),
        ];
        for (name, values) in given.into_iter().filter_map(|(name, values)| Some((name, values?))) {
            if values.len() > OF_A_KIND {
                return Err(Error::invalid("a contact has at most 50 `emails`, `phones` and `addresses` each"));
            }
            contact.card.set(name, &values);
        }
        if name.is_some_and(|name| name.is_empty()) || contact.card.name().is_empty() {
            return Err(Error::invalid("the contact's `name` is empty"));
        }
        (contact.id, _) = Columns::of(&contact.card, contact.uid.clone())?.save(store, &contact.trust)?;
        contact.version = store.version(&TABLE, &contact.id)?;
        Ok(contact.shown())
    }
}

fn lines<const MOST: usize>(texts: &[Text<MOST>]) -> Vec<String> {
    texts.iter().map(Text::on_one_line).collect()
}

/// Adds a person or a firm to the contacts.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Add {
    name: Text<500>,
    #[serde(flatten)]
    changes: Changes,
}

impl Operation<Services> for Add {
    const SPEC: Spec = Spec::service("contacts/add", Effect::Local)
        .undoable()
        .rare()
        .texts(&["note", "organization"])
        .times(&["birthday"]);
    type Output = Contact;

    async fn call(self, _: &Services, cx: &Context) -> Result<Contact> {
        let trust = Trust { sources: cx.sources(), is_known: cx.is_persons_will() };
        let contact = Stored { uid: random_hex()[..32].into(), trust, ..Stored::default() };
        cx.change(move |store| {
            store.check_room(&TABLE, CONTACTS, 1)?;
            self.changes.apply(store, contact, Some(self.name))
        })
        .await
    }

    fn hazard(&self) -> Option<Hazard> {
        self.changes.has_addresses().then_some(Hazard::Contacts)
    }

    fn preview(&self, _: &mut Reader) -> Result<Option<Preview>> {
        Ok(Preview::of("Add the contact", &self.name))
    }
}

/// Changes what is given of a contact. A list replaces the whole list, and a blank clears.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    id: i64,
    name: Option<Text<500>>,
    #[serde(flatten)]
    changes: Changes,
    /// The `version` that you read. If it has been changed since, this is a conflict.
    version: Option<i64>,
}

impl Operation<Services> for Edit {
    const SPEC: Spec = Spec::service("contacts/edit", Effect::Local)
        .undoable()
        .rare()
        .texts(&["note", "organization"])
        .times(&["birthday"])
        .unpinned(&["version"]);
    type Output = Contact;

    async fn call(self, _: &Services, cx: &Context) -> Result<Contact> {
        let sources = cx.sources();
        let is_person = cx.is_person();
        let is_willed = cx.is_persons_will();
        cx.change(move |store| {
            let old: Stored = store.lock(&TABLE, COLUMNS, &self.id)?;
            store.check_version(&TABLE, &self.id, self.version)?;
            let is_known = is_person || (old.trust.is_known && (is_willed || !self.changes.has_addresses()));
            let trust = Trust { sources: sources.and(&old.trust.sources), is_known };
            self.changes.apply(store, Stored { trust, ..old }, self.name)
        })
        .await
    }

    fn hazard(&self) -> Option<Hazard> {
        self.changes.has_addresses().then_some(Hazard::Contacts)
    }

    fn preview(&self, store: &mut Reader) -> Result<Option<Preview>> {
        let before = Stored::get(store, self.id)?.card.fields();
        Preview::of_edit("Change the contact", &before.name, &before)
    }
}

/// Finds contacts by the beginnings of words, or by a part of a phone number. With no query it lists all.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Find {
    query: Option<Text<200>>,
    #[serde(default, skip_serializing_if = "Limit::is_unset")]
    limit: Limit<100>,
    cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
pub struct Contacts {
    pub contacts: Vec<Contact>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Cursor>,
}

impl Labelled for Contacts {
    fn sources(&self) -> Sources {
        self.contacts.iter().map(Contact::sources).collect()
    }
}

impl Operation<Services> for Find {
    const SPEC: Spec = Spec::service("contacts/find", Effect::Read);
    type Output = Contacts;

    async fn call(self, _: &Services, cx: &Context) -> Result<Contacts> {
        let query = self.query.unwrap_or_default();
        let after: String = paging::after(&self.cursor, "")?;
        // A number is often written with a 0 in place of its country's code.
        let patterns: Vec<_> = match query.contains(char::is_alphabetic) {
            true => words(&query).take(QUERY_WORDS).map(|word| format!(" {word}")).collect(),
            false => vec![digits(&query).trim_start_matches('0').to_owned()],
        };
        let most = self.limit.rows() as usize;
        let mut rows = Vec::new();
        for batch in batches::split(holding(cx, patterns, after, most).await?) {
            let read: Vec<(i64, Found)> = batch.read(cx, "place, sources, known, card, version", &TABLE).await?;
            let showing = pool::run(cx.account(), move || {
                let shown = |(id, (place, sources, known, card, version)): (i64, Found)| -> Result<_> {
                    let mut fields = serde_json::from_str::<Card>(&card)?.fields();
                    fields.note = shorten(&fields.note, EXCERPT_CHARS).into();
                    Ok((place, Contact { id, fields, known, label: sources.into(), version }))
                };
                read.into_iter().map(shown).collect::<Result<Vec<_>>>()
            });
            rows.extend(showing.await?);
        }
        let next = self.limit.cut(&mut rows, |(place, _)| place.clone());
        Ok(Contacts { contacts: rows.into_iter().map(|(_, contact)| contact).collect(), next })
    }
}

/// A contact's place, sources, `known`, card and version.
type Found = (String, Sources, bool, String, i64);

/// The ids and sizes of the first contacts past the place `after` whose words hold every pattern.
async fn holding(cx: &Context, patterns: Vec<String>, after: String, most: usize) -> Result<Vec<(i64, u64)>> {
    let size = batches::size_of("card");
    let takes_all = patterns.iter().all(String::is_empty);
    let limit = if takes_all { most as u32 } else { 2 * CONTACTS };
    let columns = format!("id, {size}");
    let all = cx
        .view(move |store| store.all(&TABLE, &columns, "WHERE place > $2 ORDER BY place LIMIT $3", &[&after, &limit]))
        .await?;
    if takes_all {
        return Ok(all);
    }
    let columns = format!("{size}, words");
    let mut found = Vec::new();
    for batch in batches::split(all) {
        let mut rows: Vec<(i64, (u64, String))> = batch.read(cx, &columns, &TABLE).await?;
        let patterns = patterns.clone();
        let sifting = pool::run(cx.account(), move || {
            for (_, (_, stored)) in rows.iter_mut().filter(|(_, (_, stored))| !stored.is_ascii()) {
                // They may be in an earlier release's spelling.
                *stored = words(stored).flat_map(|word| [" ".to_owned(), word]).collect();
            }
            rows.retain(|(_, (_, stored))| patterns.iter().all(|pattern| stored.contains(pattern.as_str())));
            Ok(rows)
        });
        found.extend(sifting.await?.into_iter().map(|(id, (size, _))| (id, size)));
        if found.len() >= most {
            break;
        }
    }
    found.truncate(most);
    Ok(found)
}

/// Shows one contact, with the whole of its note.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Get {
    id: i64,
}

impl Operation<Services> for Get {
    const SPEC: Spec = Spec::service("contacts/get", Effect::Read).rare();
    type Output = Contact;

    async fn call(self, _: &Services, cx: &Context) -> Result<Contact> {
        cx.view(move |store| Stored::get(store, self.id).map(Stored::shown)).await
    }
}

/// Moves a contact to the trash.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    id: i64,
}

impl Operation<Services> for Delete {
    const SPEC: Spec = Spec::service("contacts/delete", Effect::Irreversible).undoable().rare();
    type Output = Deleted;

    async fn call(self, _: &Services, cx: &Context) -> Result<Deleted> {
        cx.change(move |store| delete(store, &TABLE, self.id)).await
    }

    fn preview(&self, store: &mut Reader) -> Result<Option<Preview>> {
        Ok(Preview::of("Delete the contact", &Stored::get(store, self.id)?.card.name()))
    }
}

/// Says that a contact is right, so that rules trust its addresses and it no longer marks the threads that read it.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Vouch(Which);

impl Operation<Services> for Vouch {
    const SPEC: Spec = vouching::spec("contacts/vouch");
    type Output = Vouched;

    async fn call(self, _: &Services, cx: &Context) -> Result<Vouched> {
        let id = self.0.id()?;
        cx.change(move |store| {
            for unknown in store.all::<i64>(&TABLE, "id", "WHERE id = COALESCE($2, id) AND known = 0", &[&id])? {
                store.update(&TABLE, &unknown, &[("known", &true)])?;
            }
            vouching::vouch(store, &TABLE, id)
        })
        .await
    }
}
