//! Linking an address to an account, by a code that is sent there. An address is one account's.

use murre_base::db::{Conn, Tx};
use murre_base::secrets::{Key, Secret};
use murre_base::{AccountId, Error, Result};

use super::{HOUR, Limit};

/// Limit: Linked addresses of an account, on one channel.
const LINKS: usize = 20;
const CODES: Limit = Limit(10, HOUR);

pub fn account_of(conn: &mut Conn, channel: &str, address: &str) -> Result<Option<AccountId>> {
    conn.get("SELECT account FROM links WHERE channel = $1 AND address = $2", &[&channel, &address])
}

/// Oldest first.
pub fn linked(conn: &mut Conn, account: &AccountId, channel: &str) -> Result<Vec<String>> {
    let sql = "SELECT address FROM links WHERE account = $1 AND channel = $2 ORDER BY created, address";
    conn.all(sql, &[account, &channel])
}

/// It works once and for an hour. Twelve digits are too many to guess in that time.
pub fn make_code(key: &Key, tx: &mut Tx, account: &AccountId, channel: &str, address: &str) -> Result<Secret> {
    CODES.spend(tx, account, "codes", 1)?;
    let code = [(); 3].map(|()| format!("{:04}", rand::random_range(0..10_000))).join("-");
    tx.execute("DELETE FROM link_codes WHERE account = $1 AND expires <= $2", &[account, &tx.now()])?;
    let sql = "INSERT INTO link_codes VALUES ($1, $2, $3, $4)";
    tx.execute(sql, &[account, &hash(key, channel, &code), &address, &(tx.now() + HOUR)]).map(|_| Secret::new(code))
}

/// Returns the address that it was sent to, if any, which is then linked.
pub fn redeem_code(key: &Key, tx: &mut Tx, account: &AccountId, channel: &str, typed: &str) -> Result<String> {
    let (sql, now) =
        ("DELETE FROM link_codes WHERE account = $1 AND hash = $2 AND expires > $3 RETURNING address", tx.now());
    let address: Option<String> = tx.get(sql, &[account, &hash(key, channel, typed), &now])?;
    let address =
        address.ok_or_else(|| Error::invalid("the `code` is wrong, used or expired").hint("ask for a new one"))?;
    if !address.is_empty() {
        link(tx, account, channel, &address)?;
    }
    Ok(address)
}

/// The account that a code with no address was made for: it is sent back from the address to link.
pub fn asker_of(key: &Key, conn: &mut Conn, channel: &str, typed: &str) -> Result<Option<AccountId>> {
    let sql = "SELECT account FROM link_codes WHERE hash = $1 AND address = '' AND expires > $2 LIMIT 1";
    conn.get(sql, &[&hash(key, channel, typed), &conn.now()])
}

/// Any other account loses it.
pub fn link(tx: &mut Tx, account: &AccountId, channel: &str, address: &str) -> Result<()> {
    if linked(tx, account, channel)?.len() >= LINKS {
        return Err(Error::invalid(format!("an account links at most {LINKS} addresses")).hint("unlink one first"));
    }
    let sql = "INSERT INTO links VALUES ($1, $2, $3, $4) ON CONFLICT (channel, address) DO UPDATE SET account = $3";
    tx.execute(sql, &[&channel, &address, account, &tx.now()]).map(drop)
}

pub fn unlink(tx: &mut Tx, account: &AccountId, channel: &str, address: &str) -> Result<()> {
    let sql = "DELETE FROM links WHERE account = $1 AND channel = $2 AND address = $3";
    let removed = tx.execute(sql, &[account, &channel, &address])?;
    if removed == 0 { Err(Error::missing("linked address", address)) } else { Ok(()) }
}

fn hash(key: &Key, channel: &str, code: &str) -> String {
    key.sign(&["link", channel, &code.replace(|c: char| !c.is_ascii_digit(), "")])
}
