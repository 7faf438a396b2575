//! The keyed hash chain over each account's records: extending it, and verifying it.
//!
//! Tags show an edit to a row, links show a row that was removed or moved, and the signed head shows a cut end.
//! Only a head that was kept elsewhere can show that the whole database was put back to an earlier state.
//!
//! When the key is rotated, sealed rows and their links stay as they are, so that kept heads stay good. An earlier key
//! can sign such a row, but cannot make it lead to the head, which only the present key signs.

use murre_base::db::{Conn, FromRow, Param, Row, Tx, values_clause};
use murre_base::rotation::Renewal;
use murre_base::secrets::Key;
use murre_base::{AccountId, Error, Result, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::days;
use crate::Gate;

/// Rows in one transaction, so that other writes never wait long.
const BATCH: u32 = 200;

/// The end of a chain, written `SEQ:LINK`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Head {
    pub seq: u64,
    link: String,
}

impl From<Head> for String {
    fn from(head: Head) -> String {
        format!("{}:{}", head.seq, head.link)
    }
}

impl TryFrom<String> for Head {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        let parts = text.trim().split_once(':').and_then(|(seq, link)| Some((seq.parse().ok()?, link.into())));
        parts.map(|(seq, link)| Self { seq, link }).ok_or("expected a head as audit/head gives it")
    }
}

impl Head {
    fn then(&self, key: &Key, tag: &str, outcome_tag: &str) -> Head {
        Head { seq: self.seq + 1, link: key.sign(&["link", &self.link, tag, outcome_tag]) }
    }

    /// The head after a sealed row, or what is wrong with that. A row is signed by the same keys as its link.
    fn past(&self, key: &Key, account: &AccountId, row: &Stored) -> Result<Head, &'static str> {
        let mut problem = "the record was edited";
        for signer in (1..=key.generation()).rev().map(|generation| key.as_in(generation)) {
            if row.is_signed_by(&signer, key, account) {
                let next = self.then(&signer, &row.tag, row.outcome_tag.as_deref().unwrap_or_default());
                if row.link.as_ref() == Some(&next.link) {
                    return Ok(next);
                }
                problem = "the record is out of its place";
            }
        }
        Err(problem)
    }

    fn tag(&self, key: &Key, account: &AccountId) -> String {
        key.sign(&["head", account.as_str(), &self.seq.to_string(), &self.link])
    }

    fn floor_tag(&self, key: &Key, account: &AccountId) -> String {
        key.sign(&["floor", &self.tag(key, account)])
    }
}

pub(super) fn tag(
    key: &Key,
    account: &AccountId,
    id: &str,
    time: Time,
    facts: [Option<&str>; 8],
    content_tag: &str,
) -> String {
    sign(key, &["record", account.as_str(), id, &time.to_string(), content_tag], &facts)
}

pub(super) fn content_tag(key: &Key, id: &str, content: [Option<&str>; 3]) -> String {
    sign(key, &["content", id], &content)
}

pub(super) fn outcome_tag(key: &Key, id: &str, outcome: &str, ms: Option<i64>) -> String {
    sign(key, &["outcome", id, outcome], &[ms.map(|ms| ms.to_string()).as_deref()])
}

pub(super) fn erasure_tag(key: &Key, id: &str) -> String {
    key.sign(&["erased", id])
}

fn sign(key: &Key, always: &[&str], maybe: &[Option<&str>]) -> String {
    let maybe = maybe.iter().flat_map(|part| part.map_or(["-", ""], |text| ["+", text]));
    key.sign(&always.iter().copied().chain(maybe).collect::<Vec<_>>())
}

pub fn begin(key: &Key, tx: &mut Tx, account: &AccountId) -> Result<()> {
    tx.execute("INSERT INTO audit_heads VALUES ($1, 0, '', $2)", &[account, &Head::default().tag(key, account)])
        .map(drop)
}

/// None if it is missing or was not written with this key.
fn signed_head(key: &Key, conn: &mut Conn, account: &AccountId, lock: &str) -> Result<Option<Head>> {
    let sql = format!("SELECT seq, link, tag FROM audit_heads WHERE account = $1 AND seq >= 0 {lock}");
    let row: Option<(u64, String, String)> = conn.get(&sql, &[account])?;
    Ok(row.and_then(|(seq, link, tag)| Some(Head { seq, link }).filter(|head| head.tag(key, account) == tag)))
}

/// One that was not written with this key counts for nothing, and so the records below it are missed.
fn floor(key: &Key, conn: &mut Conn, account: &AccountId) -> Result<Head> {
    let row: Option<(u64, String, String)> =
        conn.get("SELECT seq, link, tag FROM audit_floors WHERE account = $1 AND seq > 0", &[account])?;
    Ok(row
        .and_then(|(seq, link, tag)| Some(Head { seq, link }).filter(|it| it.floor_tag(key, account) == tag))
        .unwrap_or_default())
}

/// Drops some of the records from `before` a time, if they are as they were written. Says whether there may be more.
pub(super) async fn raise_floor(gate: &Gate, account: &AccountId, before: Time) -> Result<bool> {
    let key = gate.key.clone();
    let account = account.clone();
    let raising = gate.db.write(move |tx| {
        let _ = signed_head(&key, tx, &account, "FOR UPDATE")?;
        let mut floor = floor(&key, tx, &account)?;
        let sql = format!("SELECT {STORED} FROM audit WHERE account = $1 AND seq > $2 ORDER BY seq LIMIT $3");
        let mut dropped = 0;
        for row in tx.all::<Stored>(&sql, &[&account, &floor.seq, &BATCH])? {
            let Some(next) = floor.past(&key, &account, &row).ok().filter(|_| row.time < before) else { break };
            floor = next;
            dropped += 1;
        }
        if dropped > 0 {
            tx.execute("DELETE FROM audit WHERE account = $1 AND seq <= $2", &[&account, &floor.seq])?;
            days::drop_before(tx, &account, before)?;
            let sql = "INSERT INTO audit_floors VALUES ($1, $2, $3, $4) ON CONFLICT (account) DO UPDATE SET seq = $2, link = $3, tag = $4";
            tx.execute(sql, &[&account, &floor.seq, &floor.link, &floor.floor_tag(&key, &account)])?;
        }
        Ok(dropped == BATCH)
    });
    raising.await
}

impl Gate {
    /// Adds every record whose outcome is known to its chain.
    pub async fn extend_chains(&self) -> Result<()> {
        let sql = "SELECT DISTINCT account FROM audit WHERE seq IS NULL AND outcome_tag IS NOT NULL";
        for account in self.db.read(move |conn| conn.all::<AccountId>(sql, &[])).await? {
            extend(self, &account).await?;
        }
        Ok(())
    }
}

/// Returns the head. A chain whose head is bad is left as it is: a new head would vouch for the damage.
pub(super) async fn extend(gate: &Gate, account: &AccountId) -> Result<Option<Head>> {
    loop {
        let key = gate.key.clone();
        let account = account.clone();
        let batch = gate.db.write(move |tx| {
            let Some(mut head) = signed_head(&key, tx, &account, "FOR UPDATE")? else { return Ok((None, 0)) };
            let rows: Vec<(String, String, String)> = tx.all(
                "SELECT id, tag, outcome_tag FROM audit WHERE account = $1 AND seq IS NULL AND outcome_tag IS NOT NULL
                 ORDER BY id LIMIT $2",
                &[&account, &BATCH],
            )?;
            let link = |(id, tag, outcome_tag): &(String, String, String)| {
                head = head.then(&key, tag, outcome_tag);
                [id.clone(), head.seq.to_string(), head.link.clone()]
            };
            store_links(tx, &account, &rows.iter().map(link).collect::<Vec<_>>())?;
            let sql = "UPDATE audit_heads SET seq = $2, link = $3, tag = $4 WHERE account = $1 AND seq < $2";
            tx.send(sql, &[&account, &head.seq, &head.link, &head.tag(&key, &account)])?;
            if !rows.is_empty() {
                days::add_sealed(tx, &account, head.seq + 1 - rows.len() as u64..=head.seq)?;
            }
            Ok((Some(head), rows.len()))
        });
        if let (head, 0..FULL_BATCH) = batch.await? {
            return Ok(head);
        }
    }
}

const FULL_BATCH: usize = BATCH as usize;

/// Each is a record's id, its place and its link. Statements come in three sizes, since each is kept prepared.
fn store_links(tx: &mut Tx, account: &AccountId, mut links: &[[String; 3]]) -> Result<()> {
    while let Some((some, rest)) = [100, 10, 1].into_iter().find_map(|size| links.split_at_checked(size)) {
        let sql = format!(
            "UPDATE audit SET seq = CAST(links.column2 AS BIGINT), link = links.column3
             FROM ({}) AS links WHERE account = $1 AND id = links.column1",
            values_clause(some.len(), 3, 2)
        );
        let cells = some.as_flattened().iter().map(|cell| cell as &dyn Param);
        tx.send(&sql, &[account as &dyn Param].into_iter().chain(cells).collect::<Vec<_>>())?;
        links = rest;
    }
    Ok(())
}

/// Signs anew all that no link holds in place. What was bad before stays bad.
pub fn renew(renewal: &Renewal, tx: &mut Tx) -> Result<()> {
    let Renewal { old, new } = renewal;
    for account in crate::accounts::ids(tx)? {
        if let Some(head) = signed_head(old, tx, &account, "")? {
            tx.execute("UPDATE audit_heads SET tag = $2 WHERE account = $1", &[&account, &head.tag(new, &account)])?;
        }
        let floor = floor(old, tx, &account)?;
        let sql = "UPDATE audit_floors SET tag = $3 WHERE account = $1 AND seq = $2";
        tx.execute(sql, &[&account, &floor.seq, &floor.floor_tag(new, &account)])?;

        let sql = format!("SELECT {STORED} FROM audit WHERE account = $1 AND seq IS NULL");
        for row in tx.all::<Stored>(&sql, &[&account])?.iter().filter(|row| row.is_intact(old, &account)) {
            let content_tag = renewal.countersign(&row.content_tag);
            let facts = std::array::from_fn(|place| row.facts[place].as_deref());
            let tag = tag(new, &account, &row.id, row.time, facts, &content_tag);
            let sql = "UPDATE audit SET content_tag = $3, tag = $4, outcome_tag = $5 WHERE account = $1 AND id = $2";
            tx.execute(sql, &[&account, &row.id, &content_tag, &tag, &row.outcome_tag_by(new)])?;
        }
        let sql = "SELECT id, erased FROM audit WHERE account = $1 AND erased IS NOT NULL";
        for (id, erased) in tx.all::<(String, String)>(sql, &[&account])? {
            let sql = "UPDATE audit SET erased = $3 WHERE account = $1 AND id = $2";
            tx.execute(sql, &[&account, &id, &renewal.countersign(&erased)])?;
        }
    }
    Ok(())
}

/// The first thing that is wrong with a chain.
#[derive(Serialize, JsonSchema)]
pub struct Fault {
    /// The record's id, unless it is gone.
    pub record: Option<String>,
    pub seq: Option<u64>,
    pub problem: &'static str,
}

/// Returns the head up to which all is well.
pub(super) async fn verify(gate: &Gate, account: &AccountId, kept: Option<Head>) -> Result<Result<Head, Fault>> {
    loop {
        let floor_now = || {
            let key = gate.key.clone();
            let id = account.clone();
            gate.db.read(move |conn| floor(&key, conn, &id))
        };
        let from = floor_now().await?;
        let verdict = verify_from(gate, account, from.clone(), kept.clone()).await?;
        // Old records may have been dropped meanwhile.
        if verdict.is_ok() || floor_now().await? == from {
            return Ok(verdict);
        }
    }
}

async fn verify_from(gate: &Gate, account: &AccountId, floor: Head, kept: Option<Head>) -> Result<Result<Head, Fault>> {
    match extend(gate, account).await {
        // A forged row can take the next place in the chain, and is then found below.
        Err(Error { retry_after: None, .. }) | Ok(_) => {}
        Err(error) => return Err(error),
    }
    let key = gate.key.clone();
    let id = account.clone();
    let snapshot = gate.db.read(move |conn| {
        let sql = "SELECT COUNT(*) FROM audit WHERE account = $1 AND seq IS NOT NULL";
        let unchained =
            conn.all::<Stored>(&format!("SELECT {STORED} FROM audit WHERE account = $1 AND seq IS NULL"), &[&id])?;
        Ok((signed_head(&key, conn, &id, "")?, conn.one::<u64>(sql, &[&id])?, unchained))
    });
    let (end, chained, unchained) = snapshot.await?;
    let last = end.as_ref().map_or(u64::MAX, |end| end.seq);
    let fault =
        |row: Option<&Stored>, seq, problem| Ok(Err(Fault { record: row.map(|row| row.id.clone()), seq, problem }));

    let mut head = floor.clone();
    loop {
        let id = account.clone();
        let after = head.seq;
        let sql =
            format!("SELECT {STORED} FROM audit WHERE account = $1 AND seq > $2 AND seq <= $3 ORDER BY seq LIMIT $4");
        let rows = gate.db.read(move |conn| conn.all::<Stored>(&sql, &[&id, &after, &last, &BATCH])).await?;
        if rows.is_empty() {
            break;
        }
        for row in &rows {
            let seq = head.seq + 1;
            if row.seq != Some(seq as i64) {
                return fault(Some(row), Some(seq), "the record before this one is missing");
            }
            head = match head.past(&gate.key, account, row) {
                Ok(next) => next,
                Err(problem) => return fault(Some(row), Some(seq), problem),
            };
            if kept.as_ref().is_some_and(|kept| kept.seq == head.seq && *kept != head) {
                return fault(Some(row), Some(head.seq), "the chain differs from the head that was kept");
            }
        }
    }
    match end {
        None => fault(None, None, "the chain's head is missing or was edited"),
        Some(end) if end != head => fault(None, Some(head.seq + 1), "records are missing from the end"),
        _ if kept.is_some_and(|kept| kept.seq > head.seq) => {
            fault(None, Some(head.seq + 1), "the chain ends before the head that was kept")
        }
        _ if chained != head.seq - floor.seq => fault(None, None, "records were added that are no part of the chain"),
        _ => match unchained.iter().find(|row| !row.is_intact(&gate.key, account)) {
            Some(row) => fault(Some(row), None, "the record was edited"),
            None => Ok(Ok(head)),
        },
    }
}

const STORED: &str = "id, time, caller, agent, run, thread, tool, digest, decision, approver, \
    arguments, on_behalf_of, reason, content_tag, erased, tag, outcome, duration_ms, outcome_tag, seq, link";

/// A row as it is stored. Nothing is parsed, so that no edit can keep it from being read.
struct Stored {
    id: String,
    time: Time,
    facts: Vec<Option<String>>,
    content: [Option<String>; 3],
    content_tag: String,
    erased: Option<String>,
    tag: String,
    outcome: Option<String>,
    duration_ms: Option<i64>,
    outcome_tag: Option<String>,
    seq: Option<i64>,
    link: Option<String>,
}

impl FromRow for Stored {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, time) = FromRow::from_row(row)?;
        let facts = (0..8).map(|_| row.take()).collect::<Result<_>>()?;
        let content = [row.take()?, row.take()?, row.take()?];
        let ((content_tag, erased, tag), (outcome, duration_ms, outcome_tag), (seq, link)) = FromRow::from_row(row)?;
        Ok(Self { id, time, facts, content, content_tag, erased, tag, outcome, duration_ms, outcome_tag, seq, link })
    }
}

impl Stored {
    fn is_intact(&self, key: &Key, account: &AccountId) -> bool {
        self.is_signed_by(key, key, account)
    }

    /// No link covers an erasure, so only the `present` key can vouch for one.
    fn is_signed_by(&self, key: &Key, present: &Key, account: &AccountId) -> bool {
        let content = self.content.each_ref().map(Option::as_deref);
        let content_holds = match &self.erased {
            Some(erased) => content == [None; 3] && *erased == erasure_tag(present, &self.id),
            None => self.content_tag == content_tag(key, &self.id, content),
        };
        let facts = std::array::from_fn(|place| self.facts[place].as_deref());
        content_holds
            && self.tag == tag(key, account, &self.id, self.time, facts, &self.content_tag)
            && self.outcome_tag == self.outcome_tag_by(key)
    }

    fn outcome_tag_by(&self, key: &Key) -> Option<String> {
        self.outcome.as_ref().map(|outcome| outcome_tag(key, &self.id, outcome, self.duration_ms))
    }
}
