//! Accounts. Every other table hangs from this one, so deleting a row deletes all that the account owns.

mod cache;
mod cascade;
mod handles;

use jiff::tz::TimeZone;
use murre_base::db::{Conn, Dialect, FromRow, Row, Tx};
use murre_base::secrets::Key;
use murre_base::text::quote;
use murre_base::{AccountId, Error, Result, Time};
use murre_policy::Name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use cache::Cache;
pub use cascade::delete_owned;
pub use handles::{by_handle, handle, handles};

/// The kind of job that is queued for an account when its time zone is set.
pub const ZONE_JOB: &str = "zone";

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Account {
    pub id: AccountId,
    pub name: Name,
    pub admin: bool,
    pub disabled: bool,
    pub paused: bool,
    pub created: Time,
    /// Such as Europe/Oslo. UTC until it is set.
    pub time_zone: Option<String>,
    pub has_password: bool,
}

const COLUMNS: &str = "id, name, admin, disabled, paused, created, time_zone, CAST(CASE WHEN password IS NULL THEN 0 ELSE 1 END AS BIGINT)";

impl FromRow for Account {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, name, admin, disabled, paused, created) = FromRow::from_row(row)?;
        Ok(Self { id, name, admin, disabled, paused, created, time_zone: row.take()?, has_password: row.take()? })
    }
}

/// What a run must know of its account before each step.
#[derive(Clone)]
pub struct Standing {
    /// Paused or disabled.
    pub held: bool,
    pub revision: i64,
    pub zone: TimeZone,
}

impl Standing {
    /// A query that joins `accounts` for them must lock it `FOR SHARE OF accounts`, before any other table.
    pub const COLUMNS: &str = "disabled + paused, revision, time_zone";
}

impl FromRow for Standing {
    fn from_row(row: &mut Row) -> Result<Self> {
        FromRow::from_row(row).map(|(held, revision, zone)| Self { held, revision, zone: zone_named(zone) })
    }
}

/// Locks the account against a pause or resume until `tx` ends, so that a run held now is sure to be released.
pub fn standing(tx: &mut Tx, account: &AccountId) -> Result<Standing> {
    let sql = format!("SELECT {} FROM accounts WHERE id = $1 FOR SHARE", Standing::COLUMNS);
    tx.get(&sql, &[account])?.ok_or_else(|| Error::missing("account", account))
}

pub fn zone(conn: &mut Conn, account: &AccountId) -> Result<TimeZone> {
    conn.one("SELECT time_zone FROM accounts WHERE id = $1", &[account]).map(zone_named)
}

fn zone_named(name: Option<String>) -> TimeZone {
    name.and_then(|name| TimeZone::get(&name).ok()).unwrap_or(TimeZone::UTC)
}

/// Keeps everyone else from the account's setup and runs until `tx` ends. Rows that hang from it can still be added.
pub fn lock(tx: &mut Tx, account: &AccountId) -> Result<()> {
    let found = tx.get::<AccountId>("SELECT id FROM accounts WHERE id = $1 FOR NO KEY UPDATE", &[account])?;
    found.map(drop).ok_or_else(|| Error::missing("account", account))
}

/// Makes changes that may lock several accounts take turns until `tx` ends, since two at once could deadlock.
/// Take it before any account's lock, where you can.
pub fn lock_several(tx: &mut Tx) -> Result<()> {
    if tx.dialect() == Dialect::Postgres {
        // Any number would do, if every node has the same.
        tx.execute("SELECT pg_advisory_xact_lock(495672455781)", &[])?;
    }
    Ok(())
}

/// Notes that the account's setup has changed, so that no [`Cache`] shows the old one from the next call on.
pub fn revise(tx: &mut Tx, account: &AccountId) -> Result<()> {
    // Random, since a counter's value would come twice if a transaction that had been read from were undone.
    tx.send("UPDATE accounts SET revision = $2 WHERE id = $1", &[account, &rand::random::<i64>()])
}

pub fn revision(conn: &mut Conn, account: &AccountId) -> Result<i64> {
    conn.one("SELECT revision FROM accounts WHERE id = $1", &[account])
}

pub fn is_admin(conn: &mut Conn, account: &AccountId) -> Result<bool> {
    conn.one("SELECT admin FROM accounts WHERE id = $1", &[account])
}

pub fn ids(conn: &mut Conn) -> Result<Vec<AccountId>> {
    conn.all("SELECT id FROM accounts", &[])
}

/// In the order of their ids.
pub fn list(conn: &mut Conn, after: &str, most: u32) -> Result<Vec<Account>> {
    let sql = format!("SELECT {COLUMNS} FROM accounts WHERE id > $1 AND erasing = 0 ORDER BY id LIMIT $2");
    conn.all(&sql, &[&after, &most])
}

/// By its id or its name.
pub fn find(conn: &mut Conn, account: &str) -> Result<Account> {
    let found =
        conn.get(&format!("SELECT {COLUMNS} FROM accounts WHERE (id = $1 OR name = $1) AND erasing = 0"), &[&account])?;
    found.ok_or_else(|| Error::missing("account", account).hint("`murre account list` shows them"))
}

pub fn first_admin(conn: &mut Conn) -> Result<Option<AccountId>> {
    conn.get("SELECT id FROM accounts WHERE admin = 1 AND disabled = 0 ORDER BY id LIMIT 1", &[])
}

fn check_name(name: &Name) -> Result<()> {
    if handle(name).starts_with("acc_") {
        return Err(Error::invalid("an account's name cannot begin with \"acc_\", as ids do"));
    }
    Ok(())
}

fn taken(name: &Name) -> Error {
    Error::conflict(format!("there is already an account {}", quote(name)))
}

pub fn create(key: &Key, tx: &mut Tx, name: &Name, admin: bool) -> Result<AccountId> {
    check_name(name)?;
    let id = AccountId::generate();
    let sql = "INSERT INTO accounts (id, name, admin, created) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
    if tx.execute(sql, &[&id, name, &admin, &tx.now()])? == 0 {
        return Err(taken(name));
    }
    handles::claim(key, tx, &id, name)?;
    Ok(id)
}

pub fn rename(key: &Key, tx: &mut Tx, account: &AccountId, name: &Name) -> Result<()> {
    lock(tx, account)?;
    // A form sends the name even when it is unchanged, and its handle may be another's.
    if find(tx, account.as_str())?.name == *name {
        return Ok(());
    }
    check_name(name)?;
    if find(tx, name).is_ok() {
        return Err(taken(name));
    }
    handles::claim(key, tx, account, name)?;
    tx.execute("UPDATE accounts SET name = $2 WHERE id = $1", &[account, name])?;
    revise(tx, account)
}

/// What becomes of an account bears on its servers, and others may have tools from those.
pub fn revise_all(tx: &mut Tx) -> Result<()> {
    lock_several(tx)?;
    // Admins first, as a change to what they share does. One that is being erased may be locked for long.
    tx.all::<AccountId>("SELECT id FROM accounts WHERE erasing = 0 ORDER BY admin DESC, id FOR NO KEY UPDATE", &[])?;
    tx.execute("UPDATE accounts SET revision = $1 WHERE erasing = 0", &[&rand::random::<i64>()]).map(drop)
}

/// Admins act on others and never on themselves, so one is always left, even when two act on each other at once.
pub fn another(tx: &mut Tx, me: &AccountId, account: &str) -> Result<Account> {
    lock_several(tx)?;
    let sql = "SELECT id FROM accounts WHERE admin = 1 AND disabled = 0";
    if !tx.all::<AccountId>(sql, &[])?.contains(me) {
        return Err(Error::forbidden("this account is no longer an admin"));
    }
    let account = find(tx, account)?;
    if account.id == *me {
        return Err(Error::conflict("an admin cannot do this to their own account").hint("ask another admin"));
    }
    Ok(account)
}

#[derive(Clone, Copy)]
pub enum Flag {
    Admin,
    Disabled,
    Paused,
}

pub fn set_flag(tx: &mut Tx, id: &AccountId, flag: Flag, on: bool) -> Result<Account> {
    let column = match flag {
        Flag::Admin => "admin",
        Flag::Disabled => "disabled",
        Flag::Paused => "paused",
    };
    tx.one(&format!("UPDATE accounts SET {column} = $2 WHERE id = $1 RETURNING {COLUMNS}"), &[id, &on])
}

/// Disables an account for as long as its identity provider does not vouch for it, or ends that. Says whether it
/// changed anything. It is stored as 2, so it never undoes an admin's disabling, which is 1.
pub fn set_lapsed(tx: &mut Tx, id: &AccountId, on: bool) -> Result<bool> {
    let (from, to): (i64, i64) = if on { (0, 2) } else { (2, 0) };
    let sql = "UPDATE accounts SET disabled = $3 WHERE id = $1 AND disabled = $2";
    tx.execute(sql, &[id, &from, &to]).map(|changed| changed > 0)
}

pub fn set_zone(tx: &mut Tx, id: &AccountId, zone: &str) -> Result<()> {
    tx.execute("UPDATE accounts SET time_zone = $2 WHERE id = $1", &[id, &zone]).map(drop)
}

pub fn password(conn: &mut Conn, id: &AccountId) -> Result<Option<String>> {
    conn.one("SELECT password FROM accounts WHERE id = $1", &[id])
}

pub fn set_password(tx: &mut Tx, id: &AccountId, hash: &str) -> Result<()> {
    tx.execute("UPDATE accounts SET password = $2 WHERE id = $1", &[id, &hash]).map(drop)
}

/// Keeps other nodes from making an account until `tx` ends.
pub fn lock_all(tx: &mut Tx) -> Result<()> {
    if tx.dialect() == Dialect::Postgres {
        tx.execute("LOCK TABLE accounts IN SHARE ROW EXCLUSIVE MODE", &[])?;
    }
    Ok(())
}

/// Shuts the account out for good. Its rows are still to be deleted.
pub fn begin_erasing(key: &Key, tx: &mut Tx, id: &AccountId) -> Result<()> {
    handles::retire(key, tx, id)?;
    let sql = "UPDATE accounts SET erasing = 1, disabled = 1, admin = 0, password = NULL WHERE id = $1";
    tx.execute(sql, &[id]).map(drop)
}

pub fn being_erased(conn: &mut Conn) -> Result<Vec<AccountId>> {
    conn.all("SELECT id FROM accounts WHERE erasing = 1", &[])
}

pub fn delete(tx: &mut Tx, id: &AccountId) -> Result<()> {
    tx.execute("DELETE FROM accounts WHERE id = $1", &[id]).map(drop)
}
